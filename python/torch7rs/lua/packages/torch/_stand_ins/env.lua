-- The env package, which gave `luajit` and `qlua` what `th` has.
require 'trepl'
require 'gnuplot'
