/* Keeps the linker's package version out of an image, so that a rebuild gives the same bytes. */
SECTIONS { /DISCARD/ : { *(.comment) } } INSERT AFTER .text;
