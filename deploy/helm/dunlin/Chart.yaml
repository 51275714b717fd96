apiVersion: v2
name: dunlin
description: One region of a Dunlin cluster, or one point of presence with only edges.
type: application
version: 0.1.0
# A preStop hook can sleep from this version on.
kubeVersion: ">=1.30.0-0"
