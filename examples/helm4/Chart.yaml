apiVersion: v2
name: shop
description: A release that Helm 4 reports as done only once an Argo CD app is ready
version: 0.1.0
