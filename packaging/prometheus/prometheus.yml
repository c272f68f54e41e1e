# A whole Prometheus configuration for gputally. Copy what you need into yours.

global:
  # Keep it below owners.settle (75s), or a short job's first seconds are lost.
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml
  - recording.yml

scrape_configs:
  # GputallyExporterDown watches the jobs with "gputally" in their name.
  - job_name: gputally
    static_configs:
      # A node on another host gives names (users, jobs, pods) only if its web.trusted lists this
      # Prometheus's address, or this job sends its token. See docs/privacy.md.
      - targets:
          - localhost:19835
