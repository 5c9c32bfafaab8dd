# The folder of dev-sec's collection hardening is in DEVSEC. What would touch the kernel or fetch a package is switched off.
- hosts: all
  become: true
  vars:
    sysctl_config: {}
    os_sysctl_enabled: false
    os_modprobe_enabled: false
    os_auditd_enabled: false
    os_mnt_proc_enabled: false
    ssh_server_ports: ["22"]
    ssh_use_pam: true
    ssh_print_pam_motd: true
    ssh_host_key_files: [/etc/ssh/lab_host_key]
    ssh_host_keys_dir: /etc/ssh
    sshd_moduli_minimum: 1024
  roles: [os_hardening, ssh_hardening]
