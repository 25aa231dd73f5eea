apiVersion: unkind/v1
kind: System
name: postgres
install: {path: chart, name: db}
budgets: {default: 3m}
monitors:
  - service: {name: db, longestOutage: 3m}
# Each round adds a row, and must find the one from before the fault.
probe:
  - name: a row is written, and none is lost
    eventually:
      within: 60s
      run:
        command: |
          kubectl exec db-0 -- psql --tuples-only --no-align --quiet --set ON_ERROR_STOP=1 \
            --command 'create table if not exists rounds (name text)' \
            --command "insert into rounds values ('$ROUND')" --command 'select name from rounds'
        output: ^before$
