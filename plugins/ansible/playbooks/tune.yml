---
- name: Tune hosts with eetune, and gather their facts
  hosts: "{{ tune_hosts | default('all') }}"
  gather_facts: false
  roles:
    - eetune.host.tune
