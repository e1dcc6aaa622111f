# Example Prometheus alerts for both sides. docs/reference.md describes the metrics.
groups:
  - name: ramswap
    rules:
      - alert: RamswapStalled
        expr: ramswap_client_swap_state{state="stalled"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its swap {{ $labels.swap }}; nothing is lost yet"

      - alert: RamswapUnitsHeld
        expr: ramswap_client_held_units > 0
        for: 30s # a mirror may hold them for a moment as a fill begins
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has frozen {{ $value }} units until its swap is back"

      - alert: RamswapPagesLost
        expr: time() - ramswap_client_swap_last_loss_timestamp_seconds < 3600 and ramswap_client_swap_last_loss_bytes > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} lost the pages in {{ $labels.swap }}; `ramswap-client status` names the units"

      - alert: RamswapNearlyFull
        expr: ramswap_client_swap_used_bytes / ramswap_client_swap_size_bytes > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.swap }} on {{ $labels.instance }} is {{ $value | humanizePercentage }} full"

      - alert: RamswapClientUnhealthy
        expr: ramswap_client_healthy == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "run `ramswap-client doctor` on {{ $labels.instance }}"

      - alert: RamswapTargetUnhealthy
        expr: ramswap_target_healthy == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "run `ramswap-target doctor` on {{ $labels.instance }}"

      - alert: RamswapClientSilent
        expr: ramswap_target_client_problem{cause="client-silent"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.client }} has pages on {{ $labels.instance }}, and is silent"

      # node_exporter serves a file for ever, however old it is.
      - alert: RamswapMetricsStale
        expr: time() - ramswap_client_metrics_timestamp_seconds > 300 or time() - ramswap_target_metrics_timestamp_seconds > 300
        labels: {severity: warning}
        annotations:
          summary: "the metrics timer on {{ $labels.instance }} has stopped writing"
