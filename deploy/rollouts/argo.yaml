# Holds an Argo Rollout until the artifact has a confirmatory pass under the pinned protocol.
#
#   kubectl create secret generic troth-reader \
#     --from-literal=token="$(troth token argo --secrets secrets)"
#
# Make it the first step of the Rollout's canary, before any `setWeight`:
#
#   steps:
#     - analysis:
#         templates: [{templateName: troth-verdict}]
#         args:
#           - {name: protocol-fingerprint, value: "sha256:..."}
#           - {name: artifact-digest, value: "sha256:..."}
#
# With no verdict yet, neither condition holds. The analysis is then inconclusive, which pauses the
# rollout for a person. So evaluate before you roll out.
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: troth-verdict
spec:
  args:
    - name: protocol-fingerprint
    - name: artifact-digest
    - name: token
      valueFrom:
        secretKeyRef: {name: troth-reader, key: token}
  metrics:
    - name: verdict
      # One measurement. With several, limits on failures could let a run with no pass succeed.
      count: 1
      successCondition: result == "advance"
      failureCondition: result == "reject"
      provider:
        web:
          url: http://troth-verdict.troth.svc:8470/v1/rollouts/argo?protocol_fingerprint={{args.protocol-fingerprint}}&artifact_digest={{args.artifact-digest}}
          headers:
            - {key: Authorization, value: "Bearer {{args.token}}"}
          jsonPath: "{$.decision}"
