rule_files: [alerts.yml]
tests:
  - name: a leader is deposed at minute 2, and none follows
    interval: 1m
    input_series:
      - {series: 'consul_server_isLeader{job="dc1", instance="a"}', values: 1 1 0x20}
      - {series: 'consul_server_isLeader{job="dc1", instance="b"}', values: 0x22}
      - {series: 'consul_autopilot_healthy{job="dc1", instance="a"}', values: 0x22}
      - {series: 'consul_autopilot_failure_tolerance{job="dc1", instance="a"}', values: 0x22}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 2m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="MusterNoLeader"}', value: 1}

  - name: a leader has lost a follower, and its own certificate is in its last week
    interval: 1m
    input_series:
      - {series: 'consul_server_isLeader{job="dc1", instance="a"}', values: 1x20}
      - {series: 'consul_autopilot_healthy{job="dc1", instance="a"}', values: 0x20}
      - {series: 'consul_autopilot_failure_tolerance{job="dc1", instance="a"}', values: 0x20}
      - {series: 'consul_agent_tls_cert_expiry{job="dc1", instance="a", source="a.pem"}', values: 600000x20}
      - {series: 'consul_agent_tls_cert_expiry{job="dc1", instance="c", source="auto_encrypt"}', values: 100000x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="MusterServerUnhealthy"}', value: 1}
          - {labels: '{alertname="MusterNoFailureTolerance"}', value: 1}
          - {labels: '{alertname="MusterCertificateExpiring"}', value: 1}

  - name: a server's clock is wrong, clients report full disks to two servers, and a reload is mended
    interval: 1m
    input_series:
      - {series: 'consul_doctor_finding{job="dc1", instance="a", code="wrong-clock"}', values: 1x20}
      - {series: 'consul_doctor_reported{job="dc1", instance="a", code="low-disk"}', values: 3x20}
      - {series: 'consul_doctor_reported{job="dc1", instance="b", code="low-disk"}', values: 4x20}
      - {series: 'consul_doctor_reported{job="dc1", instance="b", code="reload-failed"}', values: 1 1 0x18}
    promql_expr_test:
      - expr: count by (alertname, code) (ALERTS{alertstate="firing", code!=""})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="MusterAgentFinding", code="wrong-clock"}', value: 1}
          - {labels: '{alertname="MusterFleetFinding", code="low-disk"}', value: 1}

  - name: two servers see the quorum lost, and one of five clients reports to neither
    interval: 1m
    input_series:
      - {series: 'consul_doctor_cluster{job="dc1", instance="a", code="quorum-lost"}', values: 2x40}
      - {series: 'consul_doctor_cluster{job="dc1", instance="b", code="quorum-lost"}', values: 2x40}
      - {series: 'consul_doctor_clients{job="dc1", instance="a"}', values: 5x40}
      - {series: 'consul_doctor_reports{job="dc1", instance="a"}', values: 3x40}
      - {series: 'consul_doctor_reports{job="dc1", instance="b"}', values: 1x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing", alertname=~"MusterCl.*"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="MusterClusterFinding"}', value: 1}
          - {labels: '{alertname="MusterClientsNotReporting"}', value: 1}
