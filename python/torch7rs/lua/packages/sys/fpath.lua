return require('sys').fpath
