# The folder in GEERLINGGUY holds the roles geerlingguy.nginx, geerlingguy.postgresql and geerlingguy.security.
- hosts: all
  become: true
  vars:
    nginx_listen_ipv6: false
    postgresql_databases: [{name: shop}]
    postgresql_users: [{name: shop}]
  roles: [geerlingguy.nginx, geerlingguy.postgresql, geerlingguy.security]
