---
namespace: eetune
name: host
version: 1.1.0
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
