# The debhelper sequence add-on for `dh --with tenon`. It belongs in Debian/Debhelper/Sequence/.
use strict;
use warnings;
use Debian::Debhelper::Dh_Lib;

insert_before('dh_gencontrol', 'dh_tenon');

1;
