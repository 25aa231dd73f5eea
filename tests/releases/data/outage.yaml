apiVersion: unkind/v1
kind: System
install: {path: settings.yaml}
outageBudgets: {default: 1s, allowed: 5m}
monitors:
  - clientWrites:
      image: unkind.local/toolbox:v1
      write: [sh, -c, "test ! -e /refuse"]
      longestOutage: 2m
disruptions:
  - name: allowed
    procedure: &outage
      # The sleep is the length of the outage.
      - exec:
          node: control-plane
          command: 'cd "/proc/$(pgrep --newest --full "^/.unkind-pause")/root"; touch refuse; sleep 5; rm refuse'
  - name: exceeded
    procedure: *outage
