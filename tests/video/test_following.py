import numpy as np

from poseda.io.video.following import Follower, Sighting

GREY = np.zeros((6, 3))


def someone(x, colours=GREY):
    return Sighting(np.array([[x, 0.0], [x, 100.0]]), 100, colours)


def follow(first, frames):
    """The x that is followed in each later frame, at 10 frames a second."""
    follower = Follower(0, first[0], first[1:])
    chosen = [follower.update(number / 10, sightings) for number, sightings in enumerate(frames, 1)]
    return [None if index is None else frame[index].points[0, 0] for frame, index in zip(frames, chosen, strict=True)]


def test_a_colleague_in_the_same_uniform_is_not_taken_for_the_person_who_left():
    colleague_comes_over = [[someone(x)] for x in range(300, 0, -10)]
    person_returns = [[someone(10), someone(400)]]
    assert follow([someone(0), someone(300)], colleague_comes_over + person_returns) == [None] * 30 + [400]


def test_people_in_the_same_uniform_who_cross_keep_their_direction():
    frames = [[someone(205 - x), someone(x)] for x in range(20, 200, 20)]
    assert follow([someone(0), someone(205)], frames) == list(range(20, 200, 20))


def test_someone_in_other_colours_who_steps_in_front_is_not_followed():
    frames = [[someone(0)], [someone(5, GREY + 1)], [someone(10, GREY + 1)], [someone(0), someone(60, GREY + 1)]]
    assert follow([someone(0)], frames) == [0, None, None, 0]


def test_a_person_alone_is_followed_across_a_cut():
    assert follow([someone(0)], [[someone(0)], [someone(500)], [someone(505)]]) == [0, 500, 505]
