---
- name: Tune the host
  eetune.host.tune:
    state: "{{ tune_options.state | default(omit) }}"
    backends: "{{ tune_options.backends | default(omit) }}"
    min_gain: "{{ tune_options.min_gain | default(omit) }}"
    nofile: "{{ tune_options.nofile | default(omit) }}"
    max_age: "{{ tune_options.max_age | default(omit) }}"
    force: "{{ tune_options.force | default(omit) }}"
    project: "{{ tune_options.project | default(omit) }}"
    executable: "{{ tune_options.executable | default(omit) }}"
  register: tune_result

- name: Put the controller-side settings in force
  ansible.builtin.set_fact:
    "{{ item.key }}": "{{ item.value }}"
  loop: "{{ tune_result.variables | default({}) | dict2items }}"

- name: Gather facts
  ansible.builtin.gather_facts:
    gather_subset: "{{ eetune_gather_subset | default(omit) }}"
  when: tune_gather_facts | bool
