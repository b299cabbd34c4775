apiVersion: v2
name: web
description: A release that Helm 3 or 4 reports as done only once its own Rollout has completed
version: 0.1.0
