apiVersion: apps/v1
kind: Deployment
metadata:
  name: driftwatch
spec:
  template:
    spec:
      containers:
        - name: driftwatch
          env:
            - {name: DRIFTWATCH_BROKERS, value: "kafka.example.com:9093"}
            - {name: DRIFTWATCH_TOPICS, value: extraction-results}
            - {name: DRIFTWATCH_ENVIRONMENT, value: production}
            - {name: DRIFTWATCH_SCHEMAS, value: /schemas}
            - {name: DRIFTWATCH_KAFKA__SECURITY_PROTOCOL, value: SASL_SSL}
            - {name: DRIFTWATCH_KAFKA__SASL_MECHANISM, value: SCRAM-SHA-512}
            - {name: DRIFTWATCH_KAFKA__SSL_CA_LOCATION, value: /secrets/ca.pem}
            - {name: DRIFTWATCH_KAFKA_FILES__SASL_USERNAME, value: /secrets/username}
            - {name: DRIFTWATCH_KAFKA_FILES__SASL_PASSWORD, value: /secrets/password}
          volumeMounts:
            - {name: kafka, mountPath: /secrets, readOnly: true}
            - {name: schema-ticket, mountPath: /schemas/ticket, readOnly: true}
      volumes:
        - name: kafka
          secret:
            secretName: driftwatch-kafka
        - name: schema-ticket
          configMap:
            name: driftwatch-schema-ticket
