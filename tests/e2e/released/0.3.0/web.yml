http_server_config:
  http2: false
  headers:
    Content-Security-Policy: default-src 'none'
    Strict-Transport-Security: max-age=600
    X-Content-Type-Options: nosniff
    X-Frame-Options: deny
    X-XSS-Protection: "0"
basic_auth_users:
  prometheus: $2b$04$JkqUA0S4.YiFIzuyOZ2wzuJneuwxtKFJjbvnpV9GZLkLH5ZmBd.Wa
