---
namespace: eetune
name: host
version: 1.2.0
readme: README.md
authors:
  - The eetune maintainers
description: Find why Ansible's setup is slow on a host, fix it reversibly, and prove the gain.
tags:
  - system
  - linux
  - freebsd
  - tools
repository: https://github.com/eetune/eetune
dependencies: {}
# Only the eetune program loads these, from a copy of its own.
build_ignore:
  - loaders
  - plugins/action/route.py
  - plugins/callback/results.py
  - plugins/inventory
  - plugins/plugin_utils/ask
  - plugins/plugin_utils/core/probe.py
  - plugins/plugin_utils/trial
  - tests
  - embed.go
