# For `promtool test rules`.
rule_files: [../files/alerts.yaml]
tests:
  - name: a standby alone is no leader
    interval: 1m
    input_series:
      - {series: 'argo_wait_leader{job="argo-wait",pod="a"}', values: 1x5 stale}
      - {series: 'argo_wait_leader{job="argo-wait",pod="b"}', values: 0x15}
    alert_rule_test:
      - {alertname: ArgoWaitNoLeader, eval_time: 5m, exp_alerts: []}
      - alertname: ArgoWaitNoLeader
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No argo-wait controller is judging waits.
              description: Every open wait is stuck. Check the pods, and their /readyz for the cause.

  - name: only a watch that stays broken alerts
    interval: 1m
    input_series:
      - {series: 'argo_wait_watch_healthy{job="argo-wait",kind="Application"}', values: 1 0 0 1x10}
      - {series: 'argo_wait_watch_healthy{job="argo-wait",kind="Rollout"}', values: 1 0x12}
    alert_rule_test:
      - {alertname: ArgoWaitWatchBroken, eval_time: 2m, exp_alerts: []}
      - alertname: ArgoWaitWatchBroken
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, kind: Rollout}
            exp_annotations:
              summary: argo-wait cannot watch Rollout objects.
              description: No wait that needs them can pass. /readyz names the cause.

  - name: errors alert and conflicts do not
    interval: 1m
    input_series:
      - {series: 'argo_wait_requests_total{job="argo-wait",request="store",result="conflict"}', values: 0+5x20}
      - {series: 'argo_wait_requests_total{job="argo-wait",request="refresh",result="ok"}', values: 0+5x20}
      - {series: 'argo_wait_requests_total{job="argo-wait",request="refresh",result="error"}', values: 0+5x20}
    alert_rule_test:
      - alertname: ArgoWaitRequestsFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, request: refresh}
            exp_annotations:
              summary: Over a quarter of argo-wait's refresh requests fail.
              description: The log has the API server's answers. A missing permission is the usual cause.
