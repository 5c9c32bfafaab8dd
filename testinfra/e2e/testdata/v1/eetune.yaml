format: text
log_level: warn
project: .
inventory: [hosts]
forks: 10
system_ssh: false
jails: false
backend: [pam-limits, wrapper]
min_gain: 15%,200ms
nofile: 65536
setup_timeout: 90s
serial: [1, 10%]
max_fail: 5%
revert_after: 3m
reason: routine
max_age: 24h
budget: 1m
plugin_dirs: [plugins]
plugin_timeout: 1m
plugins:
  - name: wrapper
    options: {path: /opt/bin/python}
