---
# Options for the module eetune.host.tune, such as {nofile: 1024}.
tune_options: {}
# Whether to gather facts afterwards.
tune_gather_facts: true
