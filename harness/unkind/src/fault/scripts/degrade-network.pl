# degrade-network.pl QUEUE GATEWAY DELAY JITTER LOSS BYTES_PER_SECOND MTU
# Delays and drops the packets of its network namespace through NFQUEUE, until SIGTERM. Times are in seconds, and 0
# disables a setting. With a GATEWAY it runs on a node, and exempts that address and all traffic within the node.
use strict;
use warnings;
use Config;
use Errno;
use List::Util qw(max min);

my ($queue, $gateway, $delay, $jitter, $loss, $rate, $mtu) = @ARGV;
my ($PACKET, $VERDICT, $CONFIG) = (0x300, 0x301, 0x302);
my ($DROP, $ACCEPT, $POSTROUTING) = (0, 1, 4);
my $MAX_BACKLOG_SECONDS = 0.25;

# perl-base has no Time::HiRes.
my $clock_gettime = $Config{archname} =~ /^x86_64/ ? 228 : 113;
sub read_clock {
    my $time = "\0" x 16;
    syscall($clock_gettime, 1, $time) == 0 or die "clock_gettime: $!\n";
    my ($seconds, $nanoseconds) = unpack 'q2', $time;
    return $seconds + $nanoseconds / 1e9;
}

socket(my $socket, 16, 3, 12) or die "cannot open a netfilter socket: $!\n";
setsockopt($socket, 1, 33, 32 << 20);    # SO_RCVBUFFORCE

sub send_message {
    my ($type, $flags, $attribute, $value) = @_;
    my $body = pack('CCn SS a* x!4', 0, 0, $queue, 4 + length $value, $attribute, $value);
    send($socket, pack('LSSLL', 16 + length $body, $type, $flags, 0, 0) . $body, 0) or die "netlink: $!\n";
}

sub send_verdict { send_message($VERDICT, 1, 2, pack('NN', @_)) }

sub configure_queue {
    send_message($CONFIG, 5, @_);
    recv($socket, my $response, 4096, 0);
    local $! = -unpack('x16 l', $response);
    die "cannot use NFQUEUE $queue: $!\n" if $!;
}

# Returns the first failure's status.
sub change_rules {
    my ($operation, $status) = (@_, 0);
    my @chains = ([qw(POSTROUTING -o -d)], $rate || $mtu ? [qw(PREROUTING -i -s)] : ());
    for my $program ('iptables', `ip -6 address show scope global` ? 'ip6tables' : ()) {
        for (@chains) {
            my ($chain, $interface, $address) = @$_;
            my @match = $gateway ? ($interface, 'eth0') : ('!', $interface, 'lo');
            push @match, '!', $address, $gateway if $gateway && $program eq 'iptables';
            my @rule = ($chain, @match, qw(-j NFQUEUE --queue-bypass --queue-num), $queue);
            # systemd restarts this program if it is killed, which leaves the rules in place.
            next if $operation eq '-I' && system($program, qw(-w -t mangle -C), @rule) == 0;
            my $result = system $program, qw(-w -t mangle), $operation, @rule;
            $status ||= $result;
        }
    }
    return $status;
}

# By direction, 1 being outgoing: the packets that are held, in order, and the time at which the link is idle.
my @held = ([], []);
my @idle_time = (0, 0);

sub schedule_packet {
    my ($id, $is_outgoing, $length) = @_;
    my $time = my $now = read_clock();
    return send_verdict($DROP, $id) if $mtu && $length > $mtu || $is_outgoing && rand() < $loss;
    if ($rate) {
        # The buffer holds a few packets even at the lowest rates.
        my $max_backlog = max($MAX_BACKLOG_SECONDS, 6000 / $rate);
        return send_verdict($DROP, $id) if $idle_time[$is_outgoing] - $now > $max_backlog;
        $time = $idle_time[$is_outgoing] = max($now, $idle_time[$is_outgoing]) + $length / $rate;
    }
    $time += $delay + $jitter * (2 * rand() - 1) if $is_outgoing;
    push @{ $held[$is_outgoing] }, [$time, $id];
}

# Returns false if there was no message. The kernel segments large packets first, as the GSO flag is not set.
sub receive_packet {
    defined recv($socket, my $message, 4096, 0x40) or return $!{ENOBUFS};
    return 1 if unpack('x4 S', $message) != $PACKET;
    my ($offset, %attributes) = 20;
    while ($offset < length $message) {
        my ($size, $type) = unpack "x$offset SS", $message;
        $attributes{$type} = substr $message, $offset + 4, $size - 4;
        $offset += ($size + 3) & ~3;
    }
    my ($id, $hook) = unpack 'N x2 C', $attributes{1};
    # Attribute 13 is the length of a packet whose payload, attribute 10, is truncated.
    my $length = $attributes{13} ? unpack('N', $attributes{13}) : length $attributes{10};
    schedule_packet($id, $hook == $POSTROUTING ? 1 : 0, $length);
    return 1;
}

configure_queue(1, pack('Cxn', 1, 0));    # Binds the queue.
configure_queue(2, pack('NC', 1, 2));     # Copies one byte of each packet.
configure_queue(3, pack('N', 65536));     # Sets the queue's length.
my $is_running = 1;
$SIG{TERM} = sub { $is_running = 0 };
if (change_rules('-I')) {
    change_rules('-D');
    die "cannot add an NFQUEUE rule\n";
}
system qw(systemd-notify --ready);

vec(my $descriptors = '', fileno $socket, 1) = 1;
while ($is_running) {
    my $now = read_clock();
    for my $packets (@held) {
        send_verdict($ACCEPT, shift(@$packets)->[1]) while @$packets && $packets->[0][0] <= $now;
    }
    # The limit covers a signal that arrives just before `select`.
    my $timeout = min(0.5, map { @$_ ? $_->[0][0] - $now : () } @held);
    select(my $readable = $descriptors, undef, undef, $timeout);
    for (1 .. 64) { receive_packet() or last }
}
my $status = change_rules('-D');
1 while receive_packet();
send_verdict($ACCEPT, $_->[1]) for map {@$_} @held;
exit($status ? 1 : 0);
