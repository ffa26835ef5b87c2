"""The graphs of flow.rs in LangGraph, with its defaults. For each name that it reads, it prints the seconds of one run."""

import operator
import sys
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send

Work = Callable[[int], object]


class State(TypedDict, total=False):
    count: int
    output: object
    outputs: Annotated[list[object], operator.add]


def looped(work: Work) -> StateGraph:
    graph = StateGraph(State)
    graph.add_node("a", lambda state: {"count": state["count"] + 1, "output": work(state["count"])})
    graph.add_edge(START, "a")
    graph.add_conditional_edges("a", lambda state: "a" if state["count"] < 1000 else END)
    return graph


def fanned(work: Work) -> StateGraph:
    graph = StateGraph(State)
    graph.add_node("a", lambda state: {"outputs": [work(state["count"])]})
    graph.add_node("join", lambda state: {"count": len(state["outputs"])})
    graph.add_conditional_edges(START, lambda _: [Send("a", {"count": item}) for item in range(100)])
    graph.add_edge("a", "join")
    return graph


def read(_: int) -> str:
    return Path("note.txt").read_text()


def main() -> None:
    cases = {
        "loop": (1000, looped(lambda count: count + 1)),
        "fan-out": (100, fanned(lambda item: item * 2)),
        "loop that reads a file": (1000, looped(read)),
        "fan-out that reads a file": (100, fanned(read)),
    }
    with SqliteSaver.from_conn_string("checkpoints.db") as saver:
        graphs = {name: (steps, graph.compile(checkpointer=saver)) for name, (steps, graph) in cases.items()}
        for line in sys.stdin:
            steps, graph = graphs[line.strip()]
            began = time.perf_counter()
            state = graph.invoke({"count": 0}, {"configurable": {"thread_id": uuid.uuid4().hex}, "recursion_limit": 2000})
            seconds = time.perf_counter() - began
            assert state["count"] == steps
            print(seconds, flush=True)


if __name__ == "__main__":
    main()
