"""The three Gibbs blocks, and the counts for EM. Each works on a run of whole subjects.

A comorbidity is present once the subject's stage has reached its onset stage; an onset equal to
the number of stages means never. Window w has the positive findings
`codes[first[w]:first[w + 1]]`, and the cost is linear in these: all the absent codes together
contribute one number for each comorbidity, `silence`, the log chance that it causes no code.
`spared[code, k]` is the chance that comorbidity k does not cause the code, `unleaked[code]` that
the leak does not, and `free[k, stage]` that k is still absent at that stage.
"""

import numpy as np

from causalstory.jit import kernel

__all__ = ["count_causes", "draw_onsets", "draw_stages", "relabel_stages"]

Array = np.ndarray


@kernel
def _pick(weights: Array, uniform: float) -> int:
    left, last = uniform * weights.sum(), 0
    for option in range(len(weights)):
        if weights[option] > 0:
            left, last = left - weights[option], option
            if left < 0:
                break
    return last


@kernel
def _exponentiate(logs: Array) -> None:
    highest = logs.max()
    for option in range(len(logs)):
        logs[option] = np.exp(logs[option] - highest)


@kernel
def _draw_path(steps: Array, uniforms: Array, path: Array) -> None:
    """Filter forwards and sample backwards. `steps[w, from, to]` is overwritten.

    The first window is entered from a notional stage 0.
    """
    size = steps.shape[1]
    belief = np.zeros(size)
    belief[0] = 1.0
    for window in range(len(path)):
        total = 0.0
        for to in range(size - 1, -1, -1):
            arriving = 0.0
            for source in range(to + 1):
                steps[window, source, to] *= belief[source]
                arriving += steps[window, source, to]
            belief[to] = arriving
            total += arriving
        for to in range(size):
            belief[to] /= total
    for window in range(len(path) - 1, -1, -1):
        path[window] = _pick(belief, uniforms[window])
        for source in range(size):
            belief[source] = steps[window, source, path[window]] if source <= path[window] else 0.0


@kernel
def draw_stages(
    starts: Array,
    first: Array,
    codes: Array,
    links: Array,
    moves: Array,
    spared: Array,
    unleaked: Array,
    silence: Array,
    uniforms: Array,
    onsets: Array,
    stages: Array,
) -> None:
    """A subject's whole path of stages, given the onset stages. The comorbidities move with it."""
    size = moves.shape[1]
    fit, joining = np.empty(size), np.empty(size + 1)
    for subject in range(len(starts) - 1):
        begin, end = starts[subject], starts[subject + 1]
        quiet = np.zeros(size)
        for k in range(len(silence)):
            for stage in range(onsets[subject, k], size):
                quiet[stage] += silence[k]
        steps = np.empty((end - begin, size, size))
        for window in range(begin, end):
            for stage in range(size):
                fit[stage] = quiet[stage]
            for finding in range(first[window], first[window + 1]):
                joining[:] = 1.0
                for k in range(len(silence)):
                    joining[onsets[subject, k]] *= spared[codes[finding], k]
                absent, log_odds = unleaked[codes[finding]], 0.0
                for stage in range(size):
                    if stage == 0 or joining[stage] < 1.0:
                        absent *= joining[stage]
                        log_odds = np.log(1.0 / absent - 1.0)
                    fit[stage] += log_odds
            _exponentiate(fit)
            for source in range(size):
                for to in range(source, size):
                    # The floor keeps a path open when the codes point only to a stage left behind.
                    step = moves[links[window], source, to] * max(fit[to], 1e-200)
                    steps[window - begin, source, to] = step
        _draw_path(steps, uniforms[begin:end], stages[begin:end])


@kernel
def relabel_stages(
    starts: Array,
    links: Array,
    moves: Array,
    free: Array,
    uniforms: Array,
    onsets: Array,
    stages: Array,
    present: Array,
) -> None:
    """The path again, now holding which comorbidities are `present` in each window."""
    size, comorbidities = moves.shape[1], len(free)
    unaffected = np.empty(size)
    for subject in range(len(starts) - 1):
        begin, end = starts[subject], starts[subject + 1]
        steps = np.empty((end - begin, size, size))
        for window in range(begin, end):
            step = steps[window - begin]
            unaffected[:] = 1.0
            for k in range(comorbidities):
                present[window, k] = stages[window] >= onsets[subject, k]
                if not present[window, k]:
                    for stage in range(size):
                        unaffected[stage] *= free[k, stage]
            for source in range(size):
                before = unaffected[source] if window > begin else 1.0
                for to in range(source, size):
                    step[source, to] = moves[links[window], source, to] * unaffected[to] / before
            for k in range(comorbidities):
                if present[window, k] and (window == begin or not present[window - 1, k]):
                    for source in range(size):
                        before = free[k, source] if window > begin else 1.0
                        for to in range(source, size):
                            step[source, to] *= 1.0 - free[k, to] / before
        _draw_path(steps, uniforms[begin:end], stages[begin:end])


@kernel
def draw_onsets(
    starts: Array,
    first: Array,
    codes: Array,
    spared: Array,
    unleaked: Array,
    silence: Array,
    log_onset: Array,
    uniforms: Array,
    onsets: Array,
    stages: Array,
    present: Array,
    absent: Array,
) -> None:
    """Each comorbidity's whole course in turn. `absent` ends as 1 - P(each finding)."""
    comorbidities, options = log_onset.shape
    weights = np.empty(options)
    for subject in range(len(starts) - 1):
        begin, end = starts[subject], starts[subject + 1]
        for window in range(begin, end):
            for finding in range(first[window], first[window + 1]):
                chance = unleaked[codes[finding]]
                for k in range(comorbidities):
                    if present[window, k]:
                        chance *= spared[codes[finding], k]
                absent[finding] = chance
        for k in range(comorbidities):
            weights[:] = 0.0
            for window in range(begin, end):
                weights[stages[window]] += silence[k]
                for finding in range(first[window], first[window + 1]):
                    spare = spared[codes[finding], k]
                    if spare < 1.0:
                        if present[window, k]:
                            absent[finding] /= spare
                        ratio = (1.0 / spare - absent[finding]) / (1.0 - absent[finding])
                        weights[stages[window]] += np.log(ratio)
            evidence = 0.0
            for onset in range(options - 1, -1, -1):
                evidence += weights[onset]
                weights[onset] = evidence + log_onset[k, onset]
            _exponentiate(weights)
            onsets[subject, k] = _pick(weights, uniforms[subject, k])
            for window in range(begin, end):
                present[window, k] = stages[window] >= onsets[subject, k]
                if present[window, k]:
                    for finding in range(first[window], first[window + 1]):
                        absent[finding] *= spared[codes[finding], k]


@kernel
def count_causes(first: Array, codes: Array, present: Array, absent: Array, sums: Array) -> None:
    """Sum 1 / P(finding) by code, for each comorbidity present and, last, for the leak.

    Times a cause's strength, that is the expected number of findings that it caused.
    """
    for window in range(len(present)):
        for finding in range(first[window], first[window + 1]):
            surprise = 1.0 / (1.0 - absent[finding])
            sums[codes[finding], -1] += surprise
            for k in range(present.shape[1]):
                if present[window, k]:
                    sums[codes[finding], k] += surprise
