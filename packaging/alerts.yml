# Prometheus alert rules for Muster. They need telemetry.prometheus_retention_time
# and telemetry.disable_hostname on each agent, and one scrape job per datacenter.
groups:
  - name: muster
    rules:
      - alert: MusterNoLeader
        expr: max by (job) (consul_server_isLeader) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has no leader, so nothing can be written"
          description: Run `muster doctor` on any agent.

      # Every server reports autopilot's gauges. Taking the leader's gives one alert, not one for each.
      - alert: MusterServerUnhealthy
        expr: consul_autopilot_healthy == 0 and on (instance) consul_server_isLeader == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A server of {{ $labels.job }} is down or lags"
          description: Run `muster doctor` on any agent.

      - alert: MusterNoFailureTolerance
        expr: consul_autopilot_failure_tolerance == 0 and on (instance) consul_server_isLeader == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One more failure would cost {{ $labels.job }} its quorum"
          description: Bring the missing servers back, or add one. Drop this rule where a single server is intended.

      - alert: MusterLeaderFlapping
        expr: sum by (job) (increase(consul_raft_state_leader[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} keeps electing leaders"
          description: Look at the servers' disks, processors and network, or raise performance.raft_multiplier.

      - alert: MusterSlowCommits
        expr: consul_raft_commitTime{quantile="0.9"} > 250
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Writes take over 250 ms to commit on {{ $labels.instance }}"
          description: A quorum's disks, or the network between them, are slow.

      - alert: MusterQuorumRecovered
        expr: sum by (job) (increase(consul_lifecycle_recovered[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} was recovered from a lost quorum"
          description: "`muster operator history` says which servers were dropped."

      - alert: MusterJoinsRefused
        expr: rate(consul_lifecycle_join_refused[5m]) > 0 or rate(consul_lifecycle_claim_refused[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing an agent"
          description: A foreign cluster, a wrong gossip key, or a name or ID in use. Run `muster doctor` there.

      - alert: MusterManyNodesFailed
        expr: |
          max by (job) (consul_members_failed) >= 5
          and max by (job) (consul_members_failed) > 0.1 * max by (job) (consul_members_clients)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} members of {{ $labels.job }} have failed"
          description: If they are not coming back, give such machines advertise_reconnect_timeout.

      - alert: MusterRegistrationDenied
        expr: |
          rate(consul_acl_blocked_node_registration[10m]) > 0
          or rate(consul_acl_blocked_service_registration[10m]) > 0
          or rate(consul_acl_blocked_check_registration[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "ACLs keep a registration of {{ $labels.instance }} out of the catalog"
          description: Run `muster doctor` on that agent.

      - alert: MusterCertificateExpiring
        expr: |
          consul_agent_tls_cert_expiry{source!="auto_encrypt"} < 14 * 86400
          or consul_agent_tls_cert_expiry < 1800
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A certificate of {{ $labels.instance }} expires in {{ $value | humanizeDuration }}"
          description: "Replace {{ $labels.source }} and run `muster reload`."

      - alert: MusterAgentFinding
        expr: consul_doctor_finding{code!~"registration-denied|certificate-expiry"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has the finding {{ $labels.code }}"
          description: Run `muster doctor` on any agent.

      # For fleets in which only the servers are scraped.
      - alert: MusterFleetFinding
        expr: sum by (job, code) (consul_doctor_reported) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The fleet of {{ $labels.job }} has the finding {{ $labels.code }}, {{ $value }} times"
          description: Run `muster doctor` on any agent.

      # The findings that are left out have rules of their own above.
      - alert: MusterClusterFinding
        expr: max by (job, code) (consul_doctor_cluster{code!~"no-leader|quorum-at-risk"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The datacenter of {{ $labels.job }} has the finding {{ $labels.code }}"
          description: Run `muster doctor` on any agent.

      - alert: MusterClientsNotReporting
        expr: min by (job) (consul_doctor_clients) - sum by (job) (consul_doctor_reports) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Nothing is known of the troubles of {{ $value }} clients of {{ $labels.job }}"
          description: Run `muster doctor` on any agent.

      - alert: MusterSnapshotFailed
        expr: increase(consul_snapshot_schedule_failed[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not save a scheduled snapshot"
          description: Its log says why.
