ramswap_target_hosts: "{{ groups['ramswap_targets'] | default([]) }}"
ramswap_client_hosts: "{{ groups['ramswap_clients'] | default([]) | select('in', ansible_play_batch) | list }}"
ramswap_programs: >-
  {{ (['ramswap-target'] if 'ramswap_targets' in group_names else []) + (['ramswap-client'] if 'ramswap_clients' in group_names else []) }}
