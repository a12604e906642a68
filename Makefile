export GOTOOLCHAIN := go1.27.3
# As for the functions and executors that the tests build, so that all share one compiled SDK.
export CGO_ENABLED := 0
export AWS_EC2_METADATA_DISABLED := true
export CDK_DISABLE_CLI_TELEMETRY := true

# Pinned tools go here, out of sight of `go test ./...`.
TOOLS := $(CURDIR)/.tools
export PATH := $(TOOLS)/bin:$(TOOLS)/node_modules/.bin:$(PATH)

GOTESTSUM := $(TOOLS)/bin/gotestsum
LINT := $(TOOLS)/bin/golangci-lint
RIE := $(TOOLS)/bin/aws-lambda-rie
CDK := $(TOOLS)/node_modules/.bin/cdk

$(GOTESTSUM): PACKAGE := gotest.tools/gotestsum@v1.13.0
$(LINT): PACKAGE := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0
$(RIE): PACKAGE := github.com/aws/aws-lambda-runtime-interface-emulator/cmd/aws-lambda-rie@v0.0.0-20261030222936-bef5c4ba774d
CDK_VERSION := 2.1152.0

.DEFAULT_GOAL := test
.PHONY: test race lint tools localstack test-deployed release test-install

# Needs only Go. A test whose outside program is missing is skipped, and the
# summary at the end says which and why.
test: $(GOTESTSUM)
	$(GOTESTSUM) --format-hide-empty-pkg --jsonfile $(TOOLS)/test.json -- -vet=off -timeout 20m ./...

# The detector slows the simulations tenfold, so they are shortened.
race: $(GOTESTSUM)
	CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 $(GOTESTSUM) --format-hide-empty-pkg -- \
		-race -short -count 1 -vet=off -timeout 30m ./...

lint: $(LINT)
	go vet ./...
	$(LINT) run ./...

# What the deployment test needs, besides moto_server.
tools: $(CDK) $(RIE)

$(GOTESTSUM) $(LINT) $(RIE): Makefile
	GOBIN=$(TOOLS)/bin go install $(PACKAGE)
	@touch $@

$(CDK): Makefile
	npm install --prefix $(TOOLS) --no-audit --no-fund aws-cdk@$(CDK_VERSION)
	@touch $@

# Starts LocalStack in Docker and deploys the stack Mayfly to it.
localstack: $(CDK)
	docker compose -f localstack/compose.yaml up --detach --wait
	. ./localstack/env.sh && $(CDK) bootstrap --no-notices && \
		$(CDK) deploy --no-notices --require-approval never -c architecture=$$(go env GOHOSTARCH)

# Deploys a new stack to wherever your AWS settings point, runs a job on it and
# destroys it. On real AWS this is billed. The account must be bootstrapped.
test-deployed: $(CDK)
	env -u AWS_EC2_METADATA_DISABLED go test -tags deployed -count 1 -timeout 30m -v -run TestDeployed ./infra/app

# Writes an archive of the command and the source to dist/, for each platform.
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
release:
	.ci/release $(PLATFORMS)

# Installs the last commit as a user would, and runs a job from each install.
test-install:
	.ci/install
