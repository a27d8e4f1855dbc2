# One step that cleans up for 2 s after TERM and then reports, unless a second TERM comes first.
# It exits with 1 either way. Argo 4.0 lets a stopped step that exits with 0 succeed, if its pod ends before Argo next looks.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: second-term-}
spec:
  entrypoint: step
  podSpecPatch: "terminationGracePeriodSeconds: 15"
  templates:
    - name: step
      container:
        image: busybox
        command: [sh, -c]
        args:
          - |
            terms=0; trap 'terms=$((terms + 1))' TERM
            while [ $terms = 0 ]; do tell working & wait $!; done
            for second in 1 2; do sleep 1 & wait $!; [ $terms = 1 ] || exit 1; done
            tell report; exit 1
