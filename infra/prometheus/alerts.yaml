# Alert rules to start from. The times suit the default sweep interval of ten minutes.
groups:
  - name: fermata
    rules:
      - alert: FermataHubDown
        expr: absent(fermata_queue_jobs)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The hub's metrics cannot be read, so pushes may not be rolling out.

      - alert: FermataRepositoryNotRead
        expr: time() - fermata_repository_read_timestamp_seconds > 30 * 60
        labels: { severity: critical }
        annotations:
          summary: The hub has not read the branch for 30 minutes. Its log says why.

      - alert: FermataRepositoryInvalid
        expr: fermata_repository_valid == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The branch's head is invalid, and is not applied. Run fermata validate.

      - alert: FermataReleasesFailing
        expr: sum without (state) (fermata_releases{state=~"failed|stalled|blocked"}) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value }} releases have failed or are blocked. Run fermata status.'

      - alert: FermataClusterNotConverging
        expr: time() - fermata_cluster_last_success_timestamp_seconds > 50 * 60
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: No pass has converged on {{ $labels.cluster }} for an hour. Run fermata status --cluster {{ $labels.cluster }}.

      - alert: FermataRolloutHalted
        expr: fermata_stage_state{state="halted"} == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The rollout is halted in stage {{ $labels.stage }}. Run fermata status.

      - alert: FermataDrift
        expr: fermata_cluster_drifted_objects > 0
        for: 1h
        labels: { severity: info }
        annotations:
          summary: '{{ $labels.cluster }} differs from git. Run fermata sweep --dry-run --cluster {{ $labels.cluster }}.'

      - alert: FermataQueueBehind
        expr: min_over_time(fermata_queue_jobs{state="waiting"}[30m]) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: The hub's queue does not run empty. Raise its concurrency, or sweep less often.

      - alert: FermataNotificationsStuck
        expr: fermata_notifications_unsent > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Notifications to {{ $labels.receiver }} are not getting through. The fleet page says why.
