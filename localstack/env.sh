# Source this to point cdk, mayfly and the AWS CLI at LocalStack.
unset AWS_PROFILE AWS_SESSION_TOKEN
export AWS_ENDPOINT_URL=http://localhost:4566
# cdk names buckets in the host, and LocalStack resolves this one to loopback.
export AWS_ENDPOINT_URL_S3=http://s3.localhost.localstack.cloud:4566
export AWS_REGION=us-east-1 AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test
export MAYFLY_MASTER=aws://Mayfly
