# The roles' installation is left out, as the targets have no route to a repository.
- hosts: all
  become: true
  vars:
    agent_trusted_ca_file: ca.pem
    api_cert_file: ca.pem
    api_key_file: ca.pem
    api_trusted_ca_file: ca.pem
    agent_config: {backend-url: ["ws://127.0.0.1:8081"]}
  tasks:
    - include_role: {name: sensu.sensu_go.backend, tasks_from: configure}
    - include_role: {name: sensu.sensu_go.agent, tasks_from: configure}
