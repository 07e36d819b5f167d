"""A file per operation. Each has `plan(inputs, options, context) -> Plan`.

Planning reads and checks the input, and refuses what can't be done. The heavy part waits in
`Plan.run`, so the caller can decide where it should run, or not to run it.
"""
