package ticketd

import (
	"cmp"
	"crypto/tls"
	"log/slog"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
)

// Config says where the servers are and how to call them. Only Servers is required.
type Config struct {
	// Servers has up to 256 of HOST:PORT. The port defaults to 50051. A name with several
	// addresses counts as that many servers.
	Servers []string
	// FallbackServers are used only while none of Servers answers.
	FallbackServers []string
	// Token is a caller's token.
	Token string
	// TLS turns TLS on. An empty one trusts the system's authorities.
	TLS *tls.Config
	// ClusterID is the only cluster to use. The default is the one that answers first.
	ClusterID string
	// Timeout is the longest that a call takes, failover included. The default is 5 s.
	Timeout time.Duration
	// HedgeAfter is how long a server may be silent before another is asked too. The default is
	// 100 ms.
	HedgeAfter time.Duration
	// Logger hears of servers of another cluster, and of refills that fail while no call waits.
	// The default is [slog.Default].
	Logger *slog.Logger
	// DialOptions are given to each connection after the client's own, as for a dialer, an
	// interceptor or a stats handler. A connection is to one IP address, and its calls are unary.
	// They have the values of the caller's context, but not its outgoing metadata.
	DialOptions []grpc.DialOption
}

const maxServers = 256

var (
	addressPattern = regexp.MustCompile(`^(?:\[([\da-f:.]+)\]|([\w.-]{1,253}))(?::(\d{1,5}))?/?$`)
	headerPattern  = regexp.MustCompile(`^[!-~]*$`)
)

// name is a server as it was listed. It may stand for several addresses.
type name struct {
	host, port string
	fallback   bool
}

func (n name) String() string { return net.JoinHostPort(n.host, n.port) }

// check fills in the defaults, and returns the names of all the servers.
func (c *Config) check() ([]name, error) {
	c.Token, c.ClusterID = strings.TrimSpace(c.Token), strings.ToLower(strings.TrimSpace(c.ClusterID))
	for field, value := range map[string]string{"Token": c.Token, "ClusterID": c.ClusterID} {
		if len(value) > 1024 || !headerPattern.MatchString(value) {
			return nil, invalid("%s must be up to 1024 printable ASCII characters, without spaces", field)
		}
	}
	c.Timeout = cmp.Or(c.Timeout, 5*time.Second)
	c.HedgeAfter = cmp.Or(c.HedgeAfter, 100*time.Millisecond)
	if min(c.Timeout, c.HedgeAfter) < time.Millisecond {
		return nil, invalid("Timeout and HedgeAfter must be at least time.Millisecond")
	}
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.TLS, c.DialOptions = c.TLS.Clone(), slices.Clone(c.DialOptions)
	near, err := parseNames(c.Servers, false)
	if err != nil {
		return nil, err
	}
	far, err := parseNames(c.FallbackServers, true)
	return append(near, far...), err
}

func parseNames(servers []string, fallback bool) ([]name, error) {
	var names []name
	for _, text := range servers {
		if text = strings.ToLower(strings.TrimSpace(text)); text == "" {
			continue
		}
		parsed, ok := parseName(text, fallback)
		if !ok {
			if strings.Contains(text, "@") { // A database URL has a password in it.
				text = "a URL with credentials"
			}
			return nil, invalid("a server is HOST:PORT with no scheme, such as ids-a:50051; got %.80q", text)
		}
		if !slices.Contains(names, parsed) {
			names = append(names, parsed)
		}
		if len(names) > maxServers {
			return nil, invalid("at most %d servers may be listed", maxServers)
		}
	}
	if len(names) == 0 && !fallback {
		return nil, invalid(`Servers needs at least one address, such as "ids-a:50051"`)
	}
	return names, nil
}

func parseName(text string, fallback bool) (name, bool) {
	match := addressPattern.FindStringSubmatch(text)
	if match == nil {
		return name{}, false
	}
	port, err := strconv.ParseUint(cmp.Or(match[3], "50051"), 10, 16)
	return name{match[1] + match[2], strconv.FormatUint(port, 10), fallback}, err == nil && port > 0
}
