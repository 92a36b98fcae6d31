return require 'sys.colors'
