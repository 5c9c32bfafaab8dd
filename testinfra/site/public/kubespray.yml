# The folder of kubespray is in KUBESPRAY. This runs under --check, with kubespray's own ansible.cfg.
- hosts: all
  become: true
  tasks:
    - group_by: {key: "{{ item }}"}
      loop: [k8s_cluster, kube_node, kube_control_plane, etcd]
      changed_when: false
      throttle: 1 # so that the first host of each group is always the same
    - check_mode: false
      block:
        - group: {name: kube-cert, system: true}
        - user: {name: kube, system: true, group: kube-cert}
        - file: {path: /etc/kubernetes/ssl, state: directory}
- hosts: all
  become: true
  gather_facts: false
  vars: {ignore_assert_errors: true, kubelet_fail_swap_on: false, ping_access_ip: false, resolvconf_mode: none, enable_nodelocaldns: false}
  roles:
    - kubespray_defaults
    - network_facts
    - kubernetes/preinstall
    - {role: etcd, when: false}
    - {role: kubernetes/node, when: false}
