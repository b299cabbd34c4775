apiVersion: v2
name: shop
description: A release that Helm 3 or 4 holds back until an Argo CD app is ready
version: 0.1.0
