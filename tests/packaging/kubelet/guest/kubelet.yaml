apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: 127.0.0.1
authentication: {webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
resolvConf: ""
# These spare an emulated processor.
makeIPTablesUtilChains: false
localStorageCapacityIsolation: false
volumeStatsAggPeriod: 1h
