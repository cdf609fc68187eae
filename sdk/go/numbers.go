package ticketd

import (
	"cmp"
	"context"
	"iter"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	pb "ticketd/sdk/go/ticketdv1"
)

// Document is what gets a number of a gapless sequence.
type Document struct {
	// Key is required: the document's own identity, such as its primary key.
	Key string
	// Scope says whose numbers, such as a tenant's.
	Scope string
	// Date picks the period, in the form of [time.DateOnly]. The default is now.
	Date string
}

// Kind says what an [Entry] stands for.
type Kind string

// The kinds of entry.
const (
	KindAssigned Kind = "assigned" // A key's number.
	KindAdvanced Kind = "advanced" // A run of numbers that `ticketd number advance` went past.
	KindLost     Kind = "lost"     // A run whose entries were lost with a majority of the nodes.
)

// Entry is a line of a gapless sequence's ledger: a key's number, or a run of numbers with no key.
type Entry struct {
	// Number is the key's, or the last of the run.
	Number int64
	Text   string
	// Period is its first day, such as "2026-04-01", if the sequence is dated.
	Period string
	// AssignedAt is zero for lost numbers.
	AssignedAt time.Time

	Key, Scope string
	// Date is the document's, such as "2026-04-17", if the ledger stored one.
	Date string
	Kind Kind
	// FirstNumber is the first of the run, or else the same as Number.
	FirstNumber int64
	// Caller is the name of the caller that asked first.
	Caller string
	// Imported means that the number was given elsewhere, and `ticketd number import` recorded it.
	Imported bool
}

// Place is a scope and a period, for [Client.LastNumber].
type Place struct {
	Scope string
	// Date is any day of the period. The default is now.
	Date string
}

// Query is a key or a number, for [Client.FindNumber].
type Query struct {
	Key    string
	Number int64
	Scope  string
	// Date is any day of the number's period. The default is now.
	Date string
}

// Filter narrows [Client.ListNumbers].
type Filter struct {
	// Scope is the one to list, such as new("acme"). The default is every scope.
	Scope *string
	// Date is any day of the period to list. The default is every period.
	Date string
}

// Assign returns the document's number in a gapless sequence. The same key always gets the same
// number.
func (c *Client) Assign(ctx context.Context, sequence string, document Document) (Entry, error) {
	message, err := document.request(sequence)
	if err != nil {
		return Entry{}, err
	}
	return callForEntry[*pb.AssignResponse](ctx, c, "Assign", sequence, message)
}

// LastNumber returns the highest entry of a scope and period, or UNKNOWN_NUMBER. It assigns nothing.
func (c *Client) LastNumber(ctx context.Context, sequence string, place Place) (Entry, error) {
	if err := checkTexts(ReasonInvalidArgument, "the scope or date", place.Scope, place.Date); err != nil {
		return Entry{}, err
	}
	message := &pb.LastNumberRequest{Sequence: sequence, Scope: optional(place.Scope), Date: optional(place.Date)}
	return callForEntry[*pb.LastNumberResponse](ctx, c, "LastNumber", sequence, message)
}

// FindNumber returns the entry of a key or of a number, or UNKNOWN_NUMBER. It assigns nothing.
func (c *Client) FindNumber(ctx context.Context, sequence string, query Query) (Entry, error) {
	if err := checkTexts(ReasonInvalidArgument, "the key, scope or date", query.Key, query.Scope, query.Date); err != nil {
		return Entry{}, err
	}
	if (query.Key == "") == (query.Number == 0) {
		return Entry{}, invalid("give either a Key or a Number")
	}
	message := &pb.FindNumberRequest{Sequence: sequence, Scope: optional(query.Scope), Date: optional(query.Date)}
	if query.Key != "" {
		message.By = &pb.FindNumberRequest_Key{Key: query.Key}
	} else {
		message.By = &pb.FindNumberRequest_Number{Number: query.Number}
	}
	return callForEntry[*pb.FindNumberResponse](ctx, c, "FindNumber", sequence, message)
}

// ListNumbers yields the entries by scope, period and number. It reads 1,000 at a time, each page
// within the client's timeout. An error is the last thing that it yields.
func (c *Client) ListNumbers(ctx context.Context, sequence string, filter Filter) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		if err := checkTexts(ReasonInvalidArgument, "the scope or date", *cmp.Or(filter.Scope, new("")), filter.Date); err != nil {
			yield(Entry{}, err)
			return
		}
		for token, more := "", true; more; more = token != "" {
			message := &pb.ListNumbersRequest{Sequence: sequence, Scope: filter.Scope, Date: optional(filter.Date), PageSize: maxItems, PageToken: token}
			page, err := call[*pb.ListNumbersResponse](ctx, c, request{method: "NumberService/ListNumbers", message: message, sequence: sequence})
			if err != nil {
				yield(Entry{}, err)
				return
			}
			for _, entry := range page.Entries {
				if !yield(entryOf(entry), nil) {
					return
				}
			}
			token = page.NextPageToken
		}
	}
}

func (d Document) request(sequence string) (*pb.AssignRequest, *Error) {
	message := &pb.AssignRequest{Sequence: sequence, Key: d.Key, Scope: optional(d.Scope), Date: optional(d.Date)}
	return message, checkTexts(ReasonInvalidArgument, "the key, scope or date", d.Key, d.Scope, d.Date)
}

type entryResponse interface {
	proto.Message
	GetEntry() *pb.NumberEntry
}

func callForEntry[R entryResponse](ctx context.Context, c *Client, method, sequence string, message proto.Message) (Entry, error) {
	response, err := call[R](ctx, c, request{method: "NumberService/" + method, message: message, sequence: sequence})
	if err != nil {
		return Entry{}, err
	}
	return entryOf(response.GetEntry()), nil
}

func entryOf(m *pb.NumberEntry) Entry {
	entry := Entry{
		Number: m.GetNumber(), FirstNumber: cmp.Or(m.GetFirstNumber(), m.GetNumber()), Text: m.GetText(),
		Key: m.GetKey(), Scope: m.GetScope(), Period: m.GetPeriod(), Date: m.GetDate(),
		Kind:   Kind(strings.ToLower(strings.TrimPrefix(m.GetKind().String(), "ENTRY_KIND_"))),
		Caller: m.GetCaller(), Imported: m.GetImported(),
	}
	if m.GetAssignedAt() != nil {
		entry.AssignedAt = m.AssignedAt.AsTime()
	}
	return entry
}
