apiVersion: unkind/v1
kind: System
name: patroni
install: {path: patroni.yaml}
target: {selector: role=primary}
leader: {selector: role=primary}
budgets: {default: 3m}
outageBudgets: {default: 90s}
monitors:
  - name: SQL client
    clientWrites:
      image: unkind.local/patroni:v1
      env: {PGHOST: db, PGUSER: postgres, PGCONNECT_TIMEOUT: "2"}
      write: [sh, -c, 'psql --command "insert into writes values ($SEQUENCE)"']
      read: [psql, --tuples-only, --no-align, --command, select number from writes]
probe:
  - name: the primary has a synchronous standby
    eventually:
      within: 90s
      run:
        command: |
          kubectl exec db-0 -- psql --host db --username postgres --tuples-only --no-align --quiet \
            --command 'create table if not exists writes (number bigint primary key)' \
            --command 'select sync_state from pg_stat_replication'
        output: ^sync$
