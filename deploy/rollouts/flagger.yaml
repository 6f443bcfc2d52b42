# Flagger starts the canary only once the artifact has a confirmatory pass under the pinned
# protocol. Until then Troth answers 409, and Flagger asks again at every interval.
#
# Flagger sends no headers of ours, so a token goes in the URL as the password. Anyone who can read
# this object can read it: make it a reader's (`troth token flagger --secrets secrets`).
# Change artifact_digest in the same commit as the Deployment's image.
apiVersion: flagger.app/v1beta1
kind: Canary
metadata:
  name: churn-model
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: churn-model}
  service: {port: 8080}
  analysis:
    interval: 1m
    threshold: 3
    stepWeight: 10
    maxWeight: 50
    webhooks:
      - name: troth-verdict
        type: confirm-rollout
        url: http://flagger:READER_TOKEN@troth-verdict.troth.svc:8470/v1/rollouts/flagger
        metadata:
          protocol_fingerprint: PROTOCOL_FINGERPRINT
          artifact_digest: ARTIFACT_DIGEST
