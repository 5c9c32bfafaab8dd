package lab

import (
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// behindProxy is added to the port of an sshd that shares its address with a proxy.
const behindProxy = 10000

// A Proxy stands for the network between the controller and a target. It is safe for concurrent use.
type Proxy struct {
	// Turns counts how often the target answered after the controller had spoken. Sent counts the bytes to the target.
	Turns, Sent atomic.Int64
	// Silent makes it drop what it is sent, as a broken network does.
	Silent atomic.Bool

	listener net.Listener
	oneWay   time.Duration
	open     sync.Map // of net.Conn
}

// startProxy passes connections on to sshd. If that has no IP, it is the one that they came to.
func startProxy(address string, port int, sshd net.TCPAddr, roundTrip time.Duration) (*Proxy, error) {
	listener, err := net.Listen("tcp4", net.JoinHostPort(address, strconv.Itoa(port)))
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener, oneWay: roundTrip / 2}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client, sshd)
		}
	}()
	return p, nil
}

func (p *Proxy) serve(client net.Conn, sshd net.TCPAddr) {
	defer client.Close()
	time.Sleep(2 * p.oneWay) // TCP's own handshake
	if sshd.IP == nil {
		sshd.IP = client.LocalAddr().(*net.TCPAddr).IP
	}
	server, err := net.DialTCP("tcp", nil, &sshd)
	if err != nil {
		return
	}
	defer server.Close()
	p.open.Store(client, nil)
	defer p.open.Delete(client)
	var asked atomic.Bool
	go p.forward(client, server, func(n int) {
		asked.Store(true)
		p.Sent.Add(int64(n))
	})
	p.forward(server, client, func(int) {
		if asked.Swap(false) {
			p.Turns.Add(1)
		}
	})
}

// forward delays each piece by the same time, and so adds latency without limiting the rate.
func (p *Proxy) forward(from, to net.Conn, count func(int)) {
	type piece struct {
		data []byte
		due  time.Time
	}
	pieces := make(chan piece, 1024)
	go func() {
		defer close(pieces)
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			if !p.Silent.Load() {
				count(n)
				pieces <- piece{append([]byte(nil), buffer[:n]...), time.Now().Add(p.oneWay)}
			}
		}
	}()
	for each := range pieces {
		time.Sleep(time.Until(each.due))
		_, _ = to.Write(each.data) // the reader of that end sees its failure
	}
	for p.Silent.Load() { // nor does a broken network pass on a hang-up
		time.Sleep(50 * time.Millisecond)
	}
	to.Close()
}

// Cut ends the connections that are open.
func (p *Proxy) Cut() {
	for client := range p.open.Range {
		client.(net.Conn).Close()
	}
}

func (p *Proxy) close() {
	p.listener.Close()
	p.Silent.Store(false)
	p.Cut()
}
