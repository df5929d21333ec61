# Written by `toolwear grafana write`. Change its source, not this file.
apiVersion: 1
groups:
- folder: toolwear
  interval: 60s
  name: toolwear
  rules:
  - annotations:
      summary: No new data is reaching toolwear's schedule. The label `stage` names
        the part that stopped.
    condition: B
    data:
    - datasourceUid: toolwear
      model:
        datasource:
          type: grafana-postgresql-datasource
          uid: toolwear
        editorMode: code
        format: table
        rawQuery: true
        rawSql: SELECT stage, (state = 'Silent')::int AS silent FROM dashboards.stages
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        conditions:
        - evaluator:
            params:
            - 0
            type: gt
        expression: A
        refId: B
        type: threshold
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: Alerting
    for: 2m
    noDataState: Alerting
    title: toolwear's pipeline is silent
    uid: toolwear-silent
