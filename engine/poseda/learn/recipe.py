"""The tuned constants of the learner. A model stores those that trained it, and is decoded and updated by them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    """docs/methods.md says what each rule is worth. Evidence and costs are in nats."""

    # A brief action is learned as a row of phases, such as its beginning, middle and end.
    phases: int = 3
    longest_phased_seconds: float = 6.0

    # How far each bone's end is displaced, as a share of its length. People differ most in habitual posture.
    posture_noise: float = 0.1
    # The range of the logarithm of the playback speed. Brief actions, those with phases, vary more in tempo.
    speed_range: float = 0.3
    phased_speed_range: float = 0.4
    # The spread of the logarithm of a 2D body's width, which changes as the camera turns.
    width_noise: float = 0.2
    # The chances that a piece loses its travel, as in hip-centred recordings, any one joint, and half of its body.
    travel_dropout: float = 0.2
    joint_dropout: float = 0.05
    half_body_dropout: float = 0.1
    # A piece reaches about this far to each side, and on for as long as a change of action is this near.
    context_seconds: float = 1.5
    # It fades into the next for about this long.
    fade_seconds: float = 0.4
    # An action is drawn in proportion to its time to this power.
    frequency_power: float = 0.5

    # Self-training labels anew this often, and trusts these shares of the time in its first and last round. With the
    # second above 1, all of it is trusted while the learning rate is still high enough to learn it.
    round_steps: int = 100
    trusted_shares: tuple[float, float] = (0.15, 1.3)
    # It never trains on its own guess this near an edge, or edges would creep further in each round.
    edge_ticks: int = 2
    # Its learning rate without any labels, as a share of source training's.
    rate_without_labels: float = 0.15
    # Without labels, the weights end this far back toward where they began.
    step_back: float = 0.3
    # The most that another sequence is blended into each.
    mixup: float = 0.25
    # With this many bouts of most actions, labels are ample. The first model's evidence then has this weight in every
    # round, and with one bout of each it has none.
    ample_bouts: float = 8.0
    anchor_weight: float = 0.6
    # How hard a person's shares of the actions are pulled toward the labelled shares: the evidence that an action gets
    # for each factor of e by which it falls short. Someone who does only some actions is instead held to their first
    # decoded shares. These two fractions of the actions are "only some" and "all".
    share_pull: float = 1.5
    repertoire: tuple[float, float] = (0.6, 0.8)
    # An action under this multiple of its usual share is not done. One over this share of the time is what the person
    # mostly does, and is not cut.
    absent_ratio: float = 0.25
    dominant_share: float = 0.3
    # Idle time is too varied for a few labels to show it. It gets this much more evidence if hardly any is labelled,
    # and none with this many seconds.
    idle_lean: float = 1.8
    enough_idle_seconds: float = 30.0
    # In an update, an answered moment is drawn this many times as often as a guessed one.
    answer_weight: float = 10.0
    # Adapting needs this much of most actions, or this share of a usual bout if that is less.
    least_seconds: float = 15.0
    least_bout_share: float = 0.4

    # Evidence is counted this many times a second, and never as less than this, so that a glitch cannot buy a bout.
    evidence_rate: float = 10.0
    least_evidence: float = -6.0
    # A change of action costs this much, and more in proportion once both actions usually last longer than this.
    change_cost: float = 3.0
    brief_seconds: float = 1.5
    # A bout begins only where its action is this near to the likeliest. A brief action would otherwise be a cheap way
    # from one long action to another.
    entry_gap: float = 2.5
    # Long actions are first decoded as if they lasted this long, and then by the changes that are found, up to this
    # multiple of their usual length.
    first_guess_seconds: float = 10.0
    slowest_pace: float = 2.0
    # Among many actions, some of the changes that are found are mistakes, so bouts are this much longer than they seem.
    pace_margin: float = 0.6

    # A bout this long is an unknown action if it fits every action less than this share as well as the person's best
    # bouts of it do, and its halves of that length less than the second share.
    unknown_seconds: float = 20.0
    unknown_fit: tuple[float, float] = (0.6, 0.72)
