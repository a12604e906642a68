package cost

import (
	"fmt"
	"math"
)

// PricesAsOf says where and when the prices below applied.
const PricesAsOf = "us-east-1 list prices, January 2027"

// Dollars for one of each, before any free tier or discount.
const (
	gbSecondArm = 0.0000133334
	gbSecondX86 = 0.0000166667
	invocation  = 0.20 / 1e6
	s3Read      = 0.0004 / 1e3
	s3Write     = 0.005 / 1e3
	sqsRequest  = 0.40 / 1e6
	dynamoRead  = 0.125 / 1e6
	dynamoWrite = 0.625 / 1e6
)

// Usage is what an application has used so far.
type Usage struct {
	GBSeconds float64  `json:"gbSeconds"`
	Requests  Requests `json:"requests"`
	Dollars   float64  `json:"dollars"` // an estimate
}

// Estimate prices Lambda time on an architecture, as GOARCH names it, and requests.
func Estimate(arch string, gbSeconds float64, r Requests) Usage {
	gbSecond := gbSecondX86
	if arch == "arm64" {
		gbSecond = gbSecondArm
	}
	dollars := gbSeconds*gbSecond + float64(r.Invocations)*invocation +
		float64(r.S3Reads)*s3Read + float64(r.S3Writes)*s3Write + float64(r.SQS)*sqsRequest +
		float64(r.DynamoReads)*dynamoRead + float64(r.DynamoWrites)*dynamoWrite
	return Usage{gbSeconds, r, dollars}
}

// Dollars formats an amount to the cent, or a small one to two digits.
func Dollars(amount float64) string {
	decimals := 2
	if amount > 0 && amount < 0.1 {
		decimals = 1 - int(math.Floor(math.Log10(amount)))
	}
	return fmt.Sprintf("$%.*f", decimals, amount)
}
