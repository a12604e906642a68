package aws

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/smithy-go/middleware"

	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/stack"
)

const (
	tokenAttribute = "writer"
	dataAttribute  = "data"
)

type item = map[string]types.AttributeValue

type table struct {
	client *dynamodb.Client
	name   string
}

// Table returns a registry's table in DynamoDB.
func (c *Clients) Table(name string) registry.Table {
	return &table{dynamodb.NewFromConfig(c.config), name}
}

func (t *table) fail(err error) error {
	if errorCode(err) == "ConditionalCheckFailedException" {
		err = registry.ErrConflict
	}
	if err != nil {
		return fmt.Errorf("table %s: %w", t.name, err)
	}
	return nil
}

func (t *table) Get(ctx context.Context, kind, id string) (registry.Row, time.Time, error) {
	out, err := t.client.GetItem(ctx, &dynamodb.GetItemInput{TableName: &t.name, Key: itemKey(kind, id), ConsistentRead: new(true)})
	if err != nil {
		return registry.Row{}, time.Time{}, t.fail(err)
	}
	now, err := serverTime(out.ResultMetadata)
	return rowOf(out.Item), now, t.fail(err)
}

func (t *table) List(ctx context.Context, kind, prefix string) (rows []registry.Row, now time.Time, err error) {
	in := &dynamodb.QueryInput{
		TableName:                 &t.name,
		ConsistentRead:            new(true),
		KeyConditionExpression:    new("#kind = :kind"),
		ExpressionAttributeNames:  map[string]string{"#kind": stack.PartitionKey},
		ExpressionAttributeValues: item{":kind": stringValue(kind)},
	}
	if prefix != "" { // DynamoDB refuses an empty string for a key
		*in.KeyConditionExpression += " AND begins_with(#id, :prefix)"
		in.ExpressionAttributeNames["#id"] = stack.SortKey
		in.ExpressionAttributeValues[":prefix"] = stringValue(prefix)
	}
	for pages := dynamodb.NewQueryPaginator(t.client, in); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		// The first page's time, so that no row looks older than it was when read.
		if err == nil && now.IsZero() {
			now, err = serverTime(page.ResultMetadata)
		}
		if err != nil {
			return nil, now, t.fail(err)
		}
		for _, it := range page.Items {
			rows = append(rows, rowOf(it))
		}
	}
	return rows, now, nil
}

func (t *table) Put(ctx context.Context, row registry.Row, previous string) error {
	if len(row.Data) > registry.MaxData {
		return t.fail(registry.ErrTooLarge)
	}
	in := &dynamodb.PutItemInput{TableName: &t.name, Item: itemKey(row.Kind, row.ID)}
	in.Item[tokenAttribute], in.Item[dataAttribute] = stringValue(row.Token), stringValue(string(row.Data))
	if !row.Expires.IsZero() {
		in.Item[stack.TTLAttribute] = &types.AttributeValueMemberN{Value: strconv.FormatInt(row.Expires.Unix(), 10)}
	}
	if previous != registry.AnyToken {
		in.ExpressionAttributeNames = map[string]string{"#token": tokenAttribute}
		in.ExpressionAttributeValues = item{":own": stringValue(row.Token)}
		in.ConditionExpression = new("attribute_not_exists(#token) OR #token = :own")
		if previous != "" {
			in.ExpressionAttributeValues[":previous"] = stringValue(previous)
			in.ConditionExpression = new("#token = :previous OR #token = :own")
		}
	}
	_, err := t.client.PutItem(ctx, in)
	return t.fail(err)
}

func (t *table) Delete(ctx context.Context, kind, id string) error {
	_, err := t.client.DeleteItem(ctx, &dynamodb.DeleteItemInput{TableName: &t.name, Key: itemKey(kind, id)})
	return t.fail(err)
}

func serverTime(m middleware.Metadata) (time.Time, error) {
	now, ok := awsmiddleware.GetServerTime(m)
	if !ok {
		return now, errors.New("the response has no Date header")
	}
	return now.UTC(), nil
}

func stringValue(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func itemKey(kind, id string) item {
	return item{stack.PartitionKey: stringValue(kind), stack.SortKey: stringValue(id)}
}

func rowOf(it item) registry.Row {
	text := func(name string) string {
		if s, ok := it[name].(*types.AttributeValueMemberS); ok {
			return s.Value
		}
		return ""
	}
	row := registry.Row{
		Kind: text(stack.PartitionKey), ID: text(stack.SortKey), Token: text(tokenAttribute), Data: []byte(text(dataAttribute)),
	}
	if n, ok := it[stack.TTLAttribute].(*types.AttributeValueMemberN); ok {
		if seconds, err := strconv.ParseInt(n.Value, 10, 64); err == nil {
			row.Expires = time.Unix(seconds, 0).UTC()
		}
	}
	return row
}

// CreateTable makes a registry's table on a stand-in. On AWS the CDK app does.
func (c *Clients) CreateTable(ctx context.Context, name string) error {
	_, err := dynamodb.NewFromConfig(c.config).CreateTable(ctx, &dynamodb.CreateTableInput{
		TableName:   &name,
		BillingMode: types.BillingModePayPerRequest,
		AttributeDefinitions: []types.AttributeDefinition{
			{AttributeName: sdk.String(stack.PartitionKey), AttributeType: types.ScalarAttributeTypeS},
			{AttributeName: sdk.String(stack.SortKey), AttributeType: types.ScalarAttributeTypeS},
		},
		KeySchema: []types.KeySchemaElement{
			{AttributeName: sdk.String(stack.PartitionKey), KeyType: types.KeyTypeHash},
			{AttributeName: sdk.String(stack.SortKey), KeyType: types.KeyTypeRange},
		},
	})
	return err
}
