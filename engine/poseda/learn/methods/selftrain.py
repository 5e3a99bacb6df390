"""The learner: one loss over labels, answers, and the model's own decoded timeline of everything else."""

import copy

import numpy as np
import torch
from scipy.special import log_softmax, softmax
from torch import Tensor, nn

from poseda.core.frames import equal_runs
from poseda.core.timeline import OTHER
from poseda.learn import inference
from poseda.learn.backbones.layers import batch_norms
from poseda.learn.methods.base import Losses, Method, WeightSettings
from poseda.learn.novelty import unknown_action_mask
from poseda.learn.recipe import Recipe
from poseda.learn.sampling import LabelledSampler
from poseda.learn.spec import ModelSpec
from poseda.settings import setting

_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 20
_BALANCING_STEPS = 30
# The pull toward shares that the user vouches for.
_FIRM_PULL = 8.0
_LEAST_SHARE, _SHARE_SLACK = 1e-3, 0.1


class SourceTraining(Method):
    """Learns the phases of the labelled actions."""

    def losses(self, step: int, random: np.random.Generator) -> Losses:
        assert self.task.source is not None
        inputs, states = self.task.source.draw_states(self.config.batch_size, random)
        features = self.model.encoder(inputs)
        loss = self.cross_entropy(features, self.one_hot(states))
        return {"classification": loss, **self.contrastive(features, self.model.head.class_of(states))}

    def one_hot(self, states: Tensor) -> Tensor:
        """(rows, states), with a row of zeros for -1."""
        return nn.functional.one_hot(states + 1, self.model.head.out_features + 1)[:, 1:].float()

    def cross_entropy(self, features: Tensor, targets: Tensor) -> Tensor:
        """A row counts by the sum of its targets, so a row of zeros adds nothing."""
        logits, smoothing = self.model.head.states(features).float(), self.config.label_smoothing
        smooth = targets.lerp(targets.mean(dim=1, keepdim=True), smoothing)
        return nn.functional.cross_entropy(logits, smooth, reduction="sum") / targets.sum().clamp_min(1)


class SelfTrainingSettings(WeightSettings):
    pooling: str = setting(
        "auto",
        "Pool over time",
        "auto labels by decoded bouts. Choose recording if each recording holds one action.",
        choices=("auto", "recording", "off"),
    )
    prior: str = setting(
        "estimated",
        "Action shares",
        "How often the target does each action. uniform is right only if all are equally present.",
        choices=("estimated", "uniform", "off"),
    )
    mixup: bool = setting(True, "Mix windows", "Self-train on blends of pairs of windows.")
    anchor: bool = setting(True, "Anchor", "Give the first model a say in every round, if its labels were ample.")


class SelfTraining(SourceTraining):
    """In each round it decodes the target, person by person, and trains on the surest bouts beside the source.

    The user's answers are ticks whose action the decoder must keep. They are always trusted.
    """

    Settings = SelfTrainingSettings
    fine_tunes, source_free, treats_people_apart = True, True, True
    step_share, fewest_steps, step_cost = 2 / 3, 1500, 1.3

    # For each of the target's windows, its decoded state if that is trusted, and else -1.
    states: Tensor

    def prepare(self) -> None:
        model, target = self.model, self.task.target
        self.first_spec, self.recipe = model.spec, model.spec.recipe
        self.decoder = model.spec.decoder(target.tick_seconds)
        self.rounds = int(np.clip(self.task.steps // self.recipe.round_steps, _FEWEST_ROUNDS, _MOST_ROUNDS))
        self.anchor_weight = self.settings.anchor * anchor_weight(model.spec)
        self.pull = {"estimated": self.recipe.share_pull, "uniform": _FIRM_PULL, "off": 0.0}[self.settings.prior]
        self.answered = self.task.answers >= 0
        self.persons = [np.flatnonzero(target.people == person) for person in np.unique(target.people)]
        logs = self.first_logs = target.state_logs(model)
        actions = self.decoder.action_of[self._decoded(logs)]
        # Novel motion teaches nothing, and stays `other`.
        self.usable = target.tracked & (self.answered | ~self._novel_mask(logs))
        self.goals = [self._share_goal(actions[rows][target.tracked[rows]]) for rows in self.persons]
        self.unknown = np.zeros(len(target), bool)
        if not self.answered.any():
            self.declined = self._too_little(actions[self.usable])
            self._teach_other(logs, actions)
        self.register_buffer("states", torch.zeros(len(target), dtype=torch.int64))
        self._relabel(logs, 0)
        steps_back = self.task.source is None and not self.answered.any()
        self.original = copy.deepcopy(model).requires_grad_(False) if steps_back else None

    def _decoded(self, logs: np.ndarray) -> np.ndarray:
        """(windows,) states."""
        target, decoder = self.task.target, self.decoder
        if self.settings.pooling != "auto":
            actions = decoder.by_action(logs)
            for _, rows in target.windows.by_recording() if self.settings.pooling == "recording" else ():
                actions[rows] = actions[rows].mean(axis=0)
            chosen = np.where(self.answered, self.task.answers, actions.argmax(axis=1))
            return np.where(decoder.action_of == chosen[:, None], logs, -np.inf).argmax(axis=1)
        paths = decoder.decode(
            [logs[rows] for rows in target.stretches],
            [self.task.answers[rows] for rows in target.stretches],
            [target.people[rows.start] for rows in target.stretches],
        )
        return np.concatenate(paths)

    def _novel_mask(self, logs: np.ndarray) -> np.ndarray:
        target, store = self.task.target, self.task.target.store
        predicted = self.decoder.by_action(logs).argmax(axis=1)
        return inference.novelty(self.model, target.windows, store.sample, store.rates, predicted) > 1

    def _teach_other(self, logs: np.ndarray, actions: np.ndarray) -> None:
        """Actions that the model lacks are found once, before training can absorb them into those that it has."""
        if OTHER in self.model.classes:
            return
        target, by_action = self.task.target, self.decoder.by_action(logs)
        for rows in self.persons:
            bouts = self._bouts(actions, rows)
            self.unknown[rows] = unknown_action_mask(by_action[rows], bouts, target.tick_seconds, self.recipe)
        if self.unknown.any():
            self.model.set_classes([OTHER])
            seconds = self.unknown.sum() * target.tick_seconds
            self.notes.append(f"{seconds:.0f} s of the target's motion are like none of the actions, and taught other.")

    def _bouts(self, actions: np.ndarray, rows: np.ndarray) -> list[slice]:
        """The bouts among some windows, as places in `rows`. An action may be -1."""
        stretch = np.searchsorted([part.stop for part in self.task.target.stretches], rows, "right")
        return [slice(*run) for run in equal_runs(stretch * (len(self.model.classes) + 1) + actions[rows])]

    def _too_little(self, actions: np.ndarray) -> str:
        """Why these windows are not enough to adapt on, or nothing."""
        if not len(actions):
            return "none of the target's motion is like the model's actions"
        seconds = np.bincount(actions) * self.task.target.tick_seconds
        usual_bout = float(np.median(self.model.spec.bout_seconds))
        least = min(self.recipe.least_seconds, self.recipe.least_bout_share * usual_bout)
        if (seen := np.median(seconds[seconds > 0])) < least:
            return f"only about {seen:.0f} s of each action were seen, and it takes {least:.0f}"
        return ""

    def _share_goal(self, actions: np.ndarray) -> np.ndarray:
        spec = self.first_spec
        found = np.bincount(actions, minlength=len(spec.shares)) / max(len(actions), 1)
        if self.settings.prior == "uniform":
            return _beside_idle(np.ones(len(found)), found, spec.idle)
        return share_goal(found, np.array(spec.shares), spec.idle, self.recipe)

    def _anchored(self, logs: np.ndarray) -> np.ndarray:
        """Blended with the first model's, so that small leanings do not add up from round to round."""
        # A class that was added for unknown actions keeps the windows that it was given, and takes no others.
        logs = logs[:, : self.first_logs.shape[1]]
        return log_softmax(logs + self.anchor_weight * (self.first_logs - logs), axis=1)

    def _balanced(self, logs: np.ndarray) -> np.ndarray:
        """The states' log-probabilities, with each person's shares of the actions moved toward their goal."""
        decoder, spec = self.decoder, self.first_spec
        logs = logs.copy()
        for rows, goal in zip(self.persons, self.goals, strict=True):
            counted = rows[self.usable[rows] & ~self.unknown[rows]]
            # Decoding takes one phase at a time, so an action counts by its likeliest phase and not by their sum.
            offsets = balancing_offsets(np.maximum.reduceat(logs[counted], decoder.first_states, 1), goal, self.pull)
            if spec.idle is not None:
                idle_seconds = spec.shares[spec.idle] * spec.labelled_seconds
                offsets[spec.idle] += self.recipe.idle_lean * max(1 - idle_seconds / self.recipe.enough_idle_seconds, 0)
            logs[rows] += offsets[decoder.action_of]
        return logs

    def _relabel(self, logs: np.ndarray, round_number: int) -> None:
        logs = self._balanced(self._anchored(logs))
        states = self._decoded(logs)
        actions, by_action = self.decoder.action_of[states], self.decoder.by_action(logs)
        share = np.interp(round_number, (0, self.rounds - 1), self.recipe.trusted_shares)
        trusted = self.answered | self.unknown
        for rows in self.persons:
            trusted[rows] |= doubt_ranks(by_action[rows], actions[rows], self._bouts(actions, rows)) < share
        states[self.unknown] = self.model.head.out_features - 1
        self.states[:] = torch.from_numpy(np.where(self.usable & trusted, states, -1))
        self._guesses: LabelledSampler | None = None

    def _guessed(self) -> LabelledSampler:
        """Made from the buffer when it is first needed, as a resumed run has only that."""
        if self._guesses is None:
            labels = self.model.head.class_of(self.states).cpu().numpy()
            near_edge = edge_mask(self._bouts(labels, np.arange(len(labels))), self.recipe.edge_ticks)
            states = np.where(near_edge & ~self.answered, -1, self.states.cpu().numpy())
            weights = np.where(self.answered, self.task.answer_weight, 1)
            self._guesses = LabelledSampler(self.task.target, labels, states, self.config.balanced, weights)
        return self._guesses

    def make_optimisers(self) -> list[torch.optim.Optimizer]:
        if self.task.source is not None or self.answered.any():
            return [self.optimiser(self.model.parameters(), self.config.learning_rate)]
        # With no source to anchor it, the classifier stays as it is, unless it has a new class to learn.
        trained = self.model if self.unknown.any() else self.model.encoder
        return [self.optimiser(trained.parameters(), self.config.learning_rate * self.recipe.rate_without_labels)]

    def losses(self, step: int, random: np.random.Generator) -> Losses:
        task = self.task
        round_number, within = divmod(step, -(-task.steps // self.rounds))
        if round_number and not within:
            self._relabel(task.target.state_logs(self.model), round_number)
        samplers = {"pseudo-label": self._guessed()}
        if task.source is None:
            for norm in batch_norms(self.model):
                norm.eval()
        else:
            samplers["classification"] = task.source
        drawn = [sampler.draw_states(self.config.batch_size // len(samplers), random) for sampler in samplers.values()]
        inputs, states = (torch.cat(part) for part in zip(*drawn, strict=True))
        targets = self.one_hot(states)
        if self.settings.mixup:
            inputs, targets = self._blended(inputs, targets, random)
        features = self.model.encoder(inputs).chunk(len(samplers))
        losses = dict(zip(samplers, map(self.cross_entropy, features, targets.chunk(len(samplers))), strict=True))
        losses["pseudo-label"] = self.settings.adapt_weight * losses["pseudo-label"]
        if task.source is not None:
            losses |= self.contrastive(features[-1], self.model.head.class_of(states.chunk(2)[-1]))
        return losses

    def _blended(self, inputs: Tensor, targets: Tensor, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        store, by_window = self.task.target.store, targets.unflatten(0, (len(inputs), -1))
        partner = store.tensor(random.permutation(len(inputs)))
        blend = store.tensor(random.uniform(0, self.recipe.mixup, (len(inputs), 1, 1)))
        return inputs.lerp(inputs[partner], blend[..., None]), by_window.lerp(by_window[partner], blend).flatten(0, 1)

    @torch.no_grad()
    def finish(self) -> None:
        """With no labels to hold it, only a step back keeps what the target never showed."""
        if self.original is not None:
            for tuned, first in zip(self.model.encoder.parameters(), self.original.encoder.parameters(), strict=True):
                tuned.lerp_(first, self.recipe.step_back)


def anchor_weight(spec: ModelSpec) -> float:
    """The first model's say. One from a few bouts of each action has too much to unlearn, and gets next to none."""
    bouts = float(np.median(np.array(spec.shares) * spec.labelled_seconds / spec.bout_seconds))
    return spec.recipe.anchor_weight * float(np.interp(bouts, (1, spec.recipe.ample_bouts), (0, 1))) ** 2


def share_goal(found: np.ndarray, usual: np.ndarray, idle: int | None, recipe: Recipe) -> np.ndarray:
    """What a person's shares of the actions are moved toward, from their decoded shares and the labelled ones.

    A model misses some actions of a new person, and moving toward the labelled shares brings them back. But someone who
    does only a few of the actions is held to those, and what a person mostly does is no mistake.
    """
    is_action = np.arange(len(usual)) != idle
    is_dominant = is_action & (_scaled(found, is_action) > np.maximum(_scaled(usual, is_action), recipe.dominant_share))
    is_ordinary = is_action & ~is_dominant
    ratios = (_scaled(found, is_ordinary) / _scaled(usual, is_ordinary))[is_ordinary]
    done = (np.minimum(ratios / recipe.absent_ratio, 1).sum() + is_dominant.sum()) / is_action.sum()
    of_actions = np.where(is_dominant, _scaled(found, is_action), 0)
    of_actions[is_ordinary] = (1 - of_actions.sum()) * _scaled(usual, is_ordinary)[is_ordinary]
    doing_all = float(np.interp(done, recipe.repertoire, (0, 1)))
    return doing_all * _beside_idle(of_actions, found, idle) + (1 - doing_all) * found


def _beside_idle(of_actions: np.ndarray, found: np.ndarray, idle: int | None) -> np.ndarray:
    """Shares of all the time. Labels say little about how idle a person is, so that share stays as it was found."""
    is_action = np.arange(len(found)) != idle
    return np.where(is_action, _scaled(of_actions, is_action) * found[is_action].sum(), found)


def _scaled(shares: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """So that the chosen ones add up to 1."""
    return shares / max(shares[chosen].sum(), _LEAST_SHARE)


def balancing_offsets(logs: np.ndarray, goal: np.ndarray, pull: float) -> np.ndarray:
    """(classes,): what to add to log-probabilities (windows, classes) to move their shares toward the goal.

    Each offset is the pull times the logarithm of how far its share still falls short. So doubtful time changes sides,
    and sure time does not.
    """
    offsets = np.zeros(logs.shape[1], np.float32)
    if not pull or not len(logs):
        return offsets
    sharp = softmax(2 * logs, axis=1)
    # Without it, an action that is never found would get an endless offset.
    slack = _SHARE_SLACK * goal + _LEAST_SHARE
    for _ in range(_BALANCING_STEPS):
        factors = np.exp(2 * offsets)
        shares = factors * (1 / (sharp @ factors) @ sharp) / len(sharp)
        wanted = pull * np.log((goal + slack) / (shares + slack))
        offsets += (wanted - offsets) / (1 + 2 * pull)
    return offsets


def edge_mask(bouts: list[slice], ticks: int) -> np.ndarray:
    """(windows,): the first and last so many of each bout, which always keeps its middle third."""
    mask = np.ones(bouts[-1].stop, bool)
    for bout in bouts:
        margin = min(ticks, (bout.stop - bout.start) // 3)
        mask[bout.start + margin : bout.stop - margin] = False
    return mask


def doubt_ranks(logs: np.ndarray, actions: np.ndarray, bouts: list[slice]) -> np.ndarray:
    """(windows,): the share of each one's action that lies in bouts which fit it better than its own bout does.

    A model repeats back what it is trained on, so doubtful bouts wait until it has learned the person from the rest.
    They are ranked within their action, or a doubtful action would be lost to a like one before its turn came.
    """
    starts = np.array([bout.start for bout in bouts])
    lengths = np.diff(starts, append=len(actions))
    fit = np.add.reduceat(logs[np.arange(len(actions)), actions], starts) / lengths
    best_first = np.argsort(-fit, kind="stable")
    ranks = np.zeros(len(bouts))
    for action in np.unique(actions):
        ranked = best_first[actions[starts[best_first]] == action]
        ranks[ranked] = (lengths[ranked].cumsum() - lengths[ranked]) / lengths[ranked].sum()
    return np.repeat(ranks, lengths)
