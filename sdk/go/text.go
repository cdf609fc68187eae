package ticketd

import (
	"context"
	"unicode/utf8"

	"google.golang.org/grpc/codes"

	pb "ticketd/sdk/go/ticketdv1"
)

// IDText is an ID, and the same in its sequence's template.
type IDText struct {
	ID   int64
	Text string
}

// ScopedID is all that a text stands for.
type ScopedID struct {
	ID    int64
	Scope string
	// Period is its first day, such as "2026-04-01", if the sequence is dated.
	Period string
}

// NextText returns one ID, with its text in the sequence's template.
func (c *Client) NextText(ctx context.Context, sequence string) (IDText, error) {
	message := &pb.NextTextRequest{Sequence: sequence}
	response, err := call[*pb.NextTextResponse](ctx, c, request{method: "IdService/NextText", message: message, sequence: sequence, count: 1})
	if err != nil {
		return IDText{}, err
	}
	return IDText{response.Ids[0].Id, response.Ids[0].Text}, nil
}

// ToText writes an ID or a number in its sequence's template.
func (c *Client) ToText(ctx context.Context, sequence string, id ScopedID) (string, error) {
	return c.ToTextOn(ctx, sequence, id, "")
}

// ToTextOn is [Client.ToText] with the document's date, for a template that shows it.
func (c *Client) ToTextOn(ctx context.Context, sequence string, id ScopedID, date string) (string, error) {
	if err := checkTexts(ReasonInvalidArgument, "the scope, period or date", id.Scope, id.Period, date); err != nil {
		return "", err
	}
	scoped := &pb.ScopedId{Id: id.ID, Scope: optional(id.Scope), Period: optional(id.Period), Date: optional(date)}
	message := &pb.ToTextRequest{Sequence: sequence, Ids: []*pb.ScopedId{scoped}}
	response, err := call[*pb.ToTextResponse](ctx, c, request{method: "IdService/ToText", message: message, sequence: sequence})
	if err != nil {
		return "", err
	}
	return response.Texts[0], nil
}

// ParseText is the inverse of [Client.ToText]. A text that is not the sequence's fails with
// INVALID_ID. The scope is "", unless the sequence has scopes that its template does not show.
func (c *Client) ParseText(ctx context.Context, sequence, text, scope string) (ScopedID, error) {
	if err := checkTexts(ReasonInvalidID, "the text or scope", text, scope); err != nil {
		return ScopedID{}, err
	}
	message := &pb.ParseTextRequest{Sequence: sequence, Texts: []string{text}, Scope: optional(scope)}
	response, err := call[*pb.ParseTextResponse](ctx, c, request{method: "IdService/ParseText", message: message, sequence: sequence})
	if err != nil {
		return ScopedID{}, err
	}
	if refusal := response.Results[0].GetError(); refusal != nil {
		return ScopedID{}, &Error{Reason: refusal.Reason, Message: refusal.Message, Code: codes.Code(refusal.Code)}
	}
	parsed := response.Results[0].GetParsed()
	return ScopedID{parsed.GetId(), parsed.GetScope(), parsed.GetPeriod()}, nil
}

// checkTexts refuses what gRPC would refuse with no reason, as if the server had failed. Servers
// have far lower limits.
func checkTexts(reason, what string, texts ...string) *Error {
	for _, text := range texts {
		if len(text) > 4096 || !utf8.ValidString(text) {
			return newError(reason, codes.InvalidArgument, "%s is too long, or is not valid UTF-8", what)
		}
	}
	return nil
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
