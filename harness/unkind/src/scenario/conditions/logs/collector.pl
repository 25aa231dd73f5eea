# Keeps each container log of a node alive with a hard link, so that rotation and garbage collection lose no line.
#   init            creates the store, at the start of a run
#   watch           collects five times a second. It polls because a host has few inotify instances.
#   list PATTERN    collects once, and prints the entries whose `POD_DIRECTORY/CONTAINER` matches as a JSON document
# A log is stored as POD_DIRECTORY/CONTAINER/RESTART.INDEX.log. A file named `*.lost` gives the cause of a gap, and its
# modification time is the latest time at which the lost lines were written.
use strict;
use warnings;
use Fcntl ':flock';
use File::Glob 'bsd_glob';

my ($PODS, $STORE, $RUN) = ('/var/log/pods', '/var/log/unkind-logs', '/run/unkind-logs.lock');
my $MAX_DELETED_BYTES = 1 << 30;
# The kubelet needs longer than this to create and then delete a log.
my $MAX_POLL_GAP_SECONDS = 2;
my ($mode, $pattern) = @ARGV;
my %previous_size;

sub find_paths { return bsd_glob($_[0], 0) }
sub get_modification_time { return (stat $_[0])[9] // 0 }

sub write_file {
    my ($path, $text) = @_;
    open my $file, '>', $path or die "$path: $!\n";
    print $file $text;
    close $file or die "$path: $!\n";
}

sub lock_file {
    my ($path, $operation) = @_;
    open my $file, '>>', $path or die "$path: $!\n";
    return flock($file, $operation) ? $file : undef;
}

sub is_collection_late {
    return $mode ne 'init' && time - get_modification_time("$STORE/lock") > $MAX_POLL_GAP_SECONDS;
}

sub record_collector_gap {
    write_file("$STORE/collector.lost", 'the log collector was stopped') if is_collection_late();
}

sub store_log {
    my ($path, $pod, $container, $restart, $suffix) = @_;
    my $directory = "$STORE/$pod/$container";
    my $is_archive = $suffix =~ s/\.gz$//;
    my $rotation_marker = "$directory/$restart$suffix.rotated";
    return if $is_archive && -e $rotation_marker;
    mkdir "$STORE/$pod";
    mkdir $directory;
    my $link_count = (stat $path)[3] or return;
    if ($link_count == 1 && !($is_archive && $mode eq 'init')) {
        my $index = 0;
        $index++ while -e "$directory/$restart.$index.log";
        my $stored = "$directory/$restart.$index.log";
        if ($is_archive) {
            system 'sh', '-c', 'gzip -dc <"$1" >"$2"', 'sh', $path, $stored;
            write_file("$directory/rotation.lost", 'it was rotated repeatedly while the log collector did not run');
        } elsif (!link $path, $stored) {
            my $error = $!;
            return if !-e $path;
            write_file("$directory/link.lost", "it cannot be hard-linked into $STORE: $error");
            symlink $path, $stored if !grep { (readlink($_) // '') eq $path } find_paths("$directory/*.log");
        }
        my $previous_restart = $restart - 1;
        if ($restart > 0 && !-e "$directory/$previous_restart.0.log" && is_collection_late()) {
            write_file("$directory/restart.lost", "instance $previous_restart was deleted while the log collector did not run");
        }
    }
    write_file($rotation_marker, '') if $suffix && !-e $rotation_marker;
}

sub collect_logs {
    my $lock = lock_file("$STORE/lock", LOCK_EX);
    # Rotated files precede the current one, so that indexes are in chronological order.
    for my $path (find_paths("$PODS/*/*/*.log.*"), find_paths("$PODS/*/*/*.log")) {
        my @parts = $path =~ m{/([\w.-]+)/([\w.-]+)/(\d+)\.log((?:\.[\d-]+)?(?:\.gz)?)$} or next;
        store_log($path, @parts);
        my (undef, $inode, undef, $link_count, undef, undef, undef, $size) = stat $path or next;
        next if $link_count == 1;
        write_file("$STORE/$parts[0]/$parts[1]/size.lost", 'it was truncated') if $size < ($previous_size{$inode} // 0);
        $previous_size{$inode} = $size;
    }
    utime undef, undef, $lock;
}

# Empties the oldest logs that only the store has, once they exceed the limit.
sub evict_logs {
    my @logs = grep { ($_->[4] // 0) == 1 && $_->[8] } map { [$_, stat] } find_paths("$STORE/*/*/*.log");
    my $total_bytes = 0;
    for my $log (sort { $b->[10] <=> $a->[10] } @logs) {
        my ($path, $size, $time) = @$log[0, 8, 10];
        next if ($total_bytes += $size) <= $MAX_DELETED_BYTES;
        write_file("$path.lost", 'the node has more than 1 GiB of rotated and deleted logs');
        utime $time, $time, "$path.lost";
        truncate $path, 0;
    }
}

sub format_log {
    my ($path) = @_;
    my (undef, undef, undef, $link_count, undef, undef, undef, $size, undef, $time) = stat $path or return;
    my $is_deleted = $link_count == 1 && !-l $path ? 'true' : 'false';
    my ($instance, $index) = $path =~ /(.*)\.(\d+)\.log$/;
    return qq({"instance":"$instance","index":$index,"size":$size,"modified":$time,"is_deleted":$is_deleted});
}

sub format_gap {
    my ($path) = @_;
    open my $file, '<', $path or return;
    my $location = $path =~ m{^$STORE/([^_]+)_([^_]+)_[^/]+/([^/]+)/} ? "container $3 of pod $1/$2" : 'any container';
    return sprintf '{"location":"%s","cause":"%s","modified":%d}', $location, <$file> // '', get_modification_time($path);
}

mkdir $STORE;
if ($mode eq 'init') {
    collect_logs();
    write_file("$STORE/initialized", '');
} elsif ($mode eq 'watch') {
    # /run is empty after a boot, before which the kubelet did not run either.
    record_collector_gap() if -e $RUN;
    my $lock = lock_file($RUN, LOCK_EX);
    for (my $round = 1; ; $round++) {
        collect_logs();
        evict_logs() if $round % 25 == 0;
        select undef, undef, undef, 0.2;
    }
} else {
    write_file("$STORE/store.lost", "$STORE was removed") if !-e "$STORE/initialized" && !-e "$STORE/store.lost";
    record_collector_gap() if -e $RUN && lock_file($RUN, LOCK_EX | LOCK_NB);
    collect_logs();
    printf '{"logs":[%s],"gaps":[%s]}', join(',', map { format_log($_) } find_paths("$STORE/$pattern/*.log")),
        join(',', map { format_gap($_) } find_paths("$STORE/*.lost"), find_paths("$STORE/$pattern/*.lost"));
}
