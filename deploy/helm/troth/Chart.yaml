apiVersion: v2
name: troth
description: Pre-registered model evaluation, with verdicts that anyone can verify
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
