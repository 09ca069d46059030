"""The kernel of Gibbs sampling. Each lane is a chain.

A sweep redraws each variable given its Markov blanket, then proposes a whole new world, which is
accepted by the Metropolis-Hastings rule. That block move frees a chain from deterministic nodes.
A gate or softmax keeps its sums between moves, so a move costs it one term, not one per parent.
"""

from __future__ import annotations

import math

import numpy as np

from leanbn.arrays import Floats, Ints
from leanbn.compiled import kernel, routine
from leanbn.sampling.lanes import SHIFT, UNIFORM, Lanes, choose, fill_uniforms, multiply, settle
from leanbn.sampling.program import (
    END_EDGE,
    END_USE,
    FIRST_EDGE,
    FIRST_STEP,
    FIRST_USE,
    KIND,
    MAKER,
    NODE,
    OUTPUT,
    SIZE,
    SLOT,
    SOURCE,
    STEP,
    TABLE,
    VALUES,
    Program,
)
from leanbn.sampling.query import ABOVE_EVIDENCE, Task
from leanbn.sampling.rows import add_input, finish
from leanbn.sampling.worlds import SWEEP_STREAMS, draw_lanes


@kernel
def run_sweeps(
    program: Program, task: Task, lanes: Lanes, sweeps: int, visits: Floats, jumps: Ints
) -> None:
    """Advance the chains in the first half of the lanes. The second half holds proposals."""
    variables, states, chains = program.variables, lanes.states, len(jumps)
    for _ in range(sweeps):
        draw_lanes(program, task, lanes, chains, 2 * chains)
        for chain in range(chains):
            gain = lanes.scales[-1, chains + chain] - lanes.scales[-1, chain]
            if gain >= 0 or lanes.scratch[UNIFORM, chain] < math.exp(gain):
                jumps[chain] += 1
                _accept(lanes, chain, chains + chain)
        for node in task.order:
            slot = variables[node, SLOT]
            for chain in range(chains):
                visits[slot + states[node, chain], chain] += 1
        for node in task.order:
            if task.roles[node] >= ABOVE_EVIDENCE and task.observed[node] < 0:
                _redraw(program, task, lanes, node, chains)
        for lane in range(2 * chains):
            lanes.counters[lane] += 1


@routine
def _accept(lanes: Lanes, chain: int, proposal: int) -> None:
    states, sums, beliefs = lanes.states, lanes.sums, lanes.beliefs
    for row in range(len(states)):
        states[row, chain] = states[row, proposal]
    for row in range(len(sums)):
        sums[row, chain] = sums[row, proposal]
    for row in range(len(beliefs)):
        beliefs[row, chain] = beliefs[row, proposal]


@routine
def _redraw(program: Program, task: Task, lanes: Lanes, node: int, count: int) -> None:
    variables, steps, odds, scales = program.variables, program.steps, lanes.odds, lanes.scales
    size, chosen = variables[node, SIZE], lanes.states[node]
    uses = program.uses[variables[node, FIRST_USE] : variables[node, END_USE]]
    finish(program, lanes, task.likelihoods, variables[node, MAKER], count)
    for state in range(size):
        for lane in range(count):
            odds[state, lane], scales[state, lane] = lanes.beliefs[state, lane], 0.0
    first = 0
    while first < len(uses):
        child, end = steps[program.edges[uses[first], STEP], NODE], first + 1
        while end < len(uses) and steps[program.edges[uses[end], STEP], NODE] == child:
            end += 1
        if task.roles[child] >= ABOVE_EVIDENCE:
            if _is_plain(program, child):
                _weigh_by_table(program, lanes, node, child, count)
            else:
                _weigh_by_steps(program, task, lanes, node, child, uses[first:end], count)
        first = end
    settle(odds, scales, size, count)
    fill_uniforms(lanes.scratch, lanes.counters, task.seed, SWEEP_STREAMS + node, count)
    choose(odds, lanes.scratch, chosen, size, np.int64(0), count)
    for edge in uses:
        child = steps[program.edges[edge, STEP], NODE]
        if task.roles[child] >= ABOVE_EVIDENCE and not _is_plain(program, child):
            _enter(program, task, lanes, edge, count)


@routine
def _is_plain(program: Program, node: int) -> bool:
    maker = program.variables[node, MAKER]
    return bool(
        maker == program.variables[node, FIRST_STEP] and program.steps[maker, KIND] == TABLE
    )


@routine
def _weigh_by_table(program: Program, lanes: Lanes, node: int, child: int, count: int) -> None:
    variables, states, cursor, values = (
        program.variables,
        lanes.states,
        lanes.cursor,
        program.values,
    )
    odds, scales, step = lanes.odds, lanes.scales, variables[child, MAKER]
    stride, own_stride, start = variables[child, SIZE], 0, program.steps[step, VALUES]
    for lane in range(count):
        cursor[lane] = start + states[child, lane]
    for edge in range(program.steps[step, END_EDGE] - 1, program.steps[step, FIRST_EDGE] - 1, -1):
        source = program.edges[edge, SOURCE]
        if source == node:
            own_stride = stride
        else:
            for lane in range(count):
                cursor[lane] += states[source, lane] * stride
        stride *= variables[source, SIZE]
    for state in range(variables[node, SIZE]):
        for lane in range(count):
            multiply(
                odds, scales, state, lane, values[np.uint64(cursor[lane] + state * own_stride)]
            )


@routine
def _weigh_by_steps(
    program: Program, task: Task, lanes: Lanes, node: int, child: int, edges: Ints, count: int
) -> None:
    """Try each state in a child's steps. It leaves the node's terms out of the child's sums."""
    states, odds, scales, beliefs = lanes.states, lanes.odds, lanes.scales, lanes.beliefs
    for lane in range(count):
        states[-1, lane] = states[node, lane]
    for edge in edges:
        add_input(program, lanes, edge, -1.0, count)
    for state in range(program.variables[node, SIZE]):
        for lane in range(count):
            states[node, lane] = state
        for edge in edges:
            _enter(program, task, lanes, edge, count)
        finish(program, lanes, task.likelihoods, program.variables[child, MAKER], count)
        for lane in range(count):
            multiply(odds, scales, state, lane, beliefs[states[child, lane], lane])
            scales[state, lane] += lanes.scratch[SHIFT, lane]
        for edge in edges:
            add_input(program, lanes, edge, -1.0, count)
    for lane in range(count):
        states[node, lane] = states[-1, lane]


@routine
def _enter(program: Program, task: Task, lanes: Lanes, edge: int, count: int) -> None:
    """Add an input to its step, and renew the hidden variables between that and the node."""
    add_input(program, lanes, edge, 1.0, count)
    step = program.edges[edge, STEP]
    while program.steps[step, OUTPUT] != program.steps[step, NODE]:
        edge = program.uses[program.variables[program.steps[step, OUTPUT], FIRST_USE]]
        add_input(program, lanes, edge, -1.0, count)
        finish(program, lanes, task.likelihoods, step, count)
        add_input(program, lanes, edge, 1.0, count)
        step = program.edges[edge, STEP]
