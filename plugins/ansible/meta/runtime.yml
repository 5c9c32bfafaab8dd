---
# 2.14 is what Debian 12 ships, and it still reaches Python 2.7.
requires_ansible: ">=2.14.0"
