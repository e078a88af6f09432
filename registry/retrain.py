"""Retrain a model with its champion's settings and assumptions, and promote the result. Run it on a schedule.

python registry/retrain.py GRAPH NAME
"""

import argparse

import edgewise

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("graph")
parser.add_argument("name")
options = parser.parse_args()

current = edgewise.load(options.name).release
champion = current.describe()
graph = edgewise.read_graph(options.graph)
if graph.digest == champion["digests"]["data"]:
    print(f"{options.name}/{champion['version']} was trained on this same data. Nothing to do.")
elif "request" not in current.training:
    parser.exit(1, f"{options.name} was imported, so it has no settings to retrain with.\n")
else:
    relations = {name: x for name, x in champion["relations"].items() if name in graph.vocabulary.relations}
    units = {name: {"missing": x["missing"]} for name, x in relations.items() if x["missing_source"] == "stated"}
    release = edgewise.train(
        graph.with_policy(graph.policy.updated(units, "the champion")),
        name=options.name,
        **current.training["request"],
        observability={
            name: x["observability"] for name, x in relations.items() if x["observability_source"] == "stated"
        },
    )
    edgewise.promote(release, reason="scheduled retraining")
    print(f"{options.name}/{release.version} is the champion.")
