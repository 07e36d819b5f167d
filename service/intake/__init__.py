"""A submission's bytes become validated options and untyped tables.

However a request was sent, it is first unpacked into the same two things: options as JSON values,
and tables not yet read (`sources`). Text from a query or form is converted to the JSON value that
its schema asks for (`params`), so one strict validation serves all three ways (`validation`).
Tables are read last, as the options say how, and a bad option is then refused at no cost.

A table that is to be stored may not fit in memory. `storing` reads it from files instead: those
that were sent (`uploads`), or those that a `url` names (`locations`).
"""
