# For `promtool test rules`. The host "well" must never alert.
rule_files: [examples/ramswap-alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'ramswap_client_swap_state{instance="well",swap="s",state="active"}', values: 1x70}
      - {series: 'ramswap_client_swap_state{instance="well",swap="s",state="stalled"}', values: 0 1 0x68}
      - {series: 'ramswap_client_held_units{instance="well"}', values: 0 3 0x68}
      - {series: 'ramswap_client_swap_last_loss_timestamp_seconds{instance="well",swap="s"}', values: 0x70}
      - {series: 'ramswap_client_swap_last_loss_bytes{instance="well",swap="s"}', values: 0x70}
      - {series: 'ramswap_client_swap_used_bytes{instance="well",swap="off"}', values: 0x70}
      - {series: 'ramswap_client_swap_size_bytes{instance="well",swap="off"}', values: 0x70}
      - {series: 'ramswap_client_healthy{instance="well"}', values: 0x10 1x59}
      - {series: 'ramswap_target_healthy{instance="well"}', values: 0x2 1x67}
      - {series: 'ramswap_target_client_problem{instance="well",client="c",cause="drained"}', values: 1x70}
      - {series: 'ramswap_client_metrics_timestamp_seconds{instance="well"}', values: 0+60x70}
      - {series: 'ramswap_target_metrics_timestamp_seconds{instance="well"}', values: 0+60x70}

      - {series: 'ramswap_client_swap_state{instance="node",swap="s",state="stalled"}', values: 1x20 0x49}
      - {series: 'ramswap_client_held_units{instance="node"}', values: 3x20 0x49}
      - {series: 'ramswap_client_swap_last_loss_timestamp_seconds{instance="node",swap="s"}', values: 0x70}
      - {series: 'ramswap_client_swap_last_loss_bytes{instance="node",swap="s"}', values: 4096x70}
      - {series: 'ramswap_client_swap_used_bytes{instance="node",swap="s"}', values: 95x20 50x49}
      - {series: 'ramswap_client_swap_size_bytes{instance="node",swap="s"}', values: 100x70}
      - {series: 'ramswap_client_healthy{instance="node"}', values: 0x20 1x49}
      - {series: 'ramswap_client_metrics_timestamp_seconds{instance="node"}', values: 0x20 1260+60x49}
      - {series: 'ramswap_target_healthy{instance="store"}', values: 0x20 1x49}
      - {series: 'ramswap_target_client_problem{instance="store",client="c",cause="client-silent"}', values: 1x20}
      - {series: 'ramswap_target_metrics_timestamp_seconds{instance="store"}', values: 0x20 1260+60x49}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="RamswapStalled",instance="node"}', value: 1}
          - {labels: '{alertname="RamswapUnitsHeld",instance="node"}', value: 1}
          - {labels: '{alertname="RamswapPagesLost",instance="node"}', value: 1}
          - {labels: '{alertname="RamswapNearlyFull",instance="node"}', value: 1}
          - {labels: '{alertname="RamswapClientUnhealthy",instance="node"}', value: 1}
          - {labels: '{alertname="RamswapMetricsStale",instance="node"}', value: 1}
          - {labels: '{alertname="RamswapTargetUnhealthy",instance="store"}', value: 1}
          - {labels: '{alertname="RamswapClientSilent",instance="store"}', value: 1}
          - {labels: '{alertname="RamswapMetricsStale",instance="store"}', value: 1}
      - expr: ALERTS or count_over_time(ALERTS{instance="well",alertstate="firing"}[2h])
        eval_time: 70m
        exp_samples: []
    alert_rule_test:
      - alertname: RamswapNearlyFull
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: node, swap: s}
            exp_annotations: {summary: s on node is 95% full}
