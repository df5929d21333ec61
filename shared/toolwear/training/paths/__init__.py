"""Linear paths beside a sensor network: small regressions, mixed into its heads inside the same graph.

A network trained on a dozen tools learns what tells those tools apart. A path has few weights, so it carries
over to a new tool. Each gets the share that it earns on held-out tools.
"""
